//! An Ed25519 key in a PKCS#11 token, named by a URI (RFC 7512). An error continues the sentence "the key ...".

use std::collections::BTreeMap;

use cryptoki::context::{CInitializeArgs, CInitializeFlags, Pkcs11};
use cryptoki::error::{Error, RvError};
use cryptoki::mechanism::Mechanism;
use cryptoki::mechanism::eddsa::{EddsaParams, EddsaSignatureScheme};
use cryptoki::object::{Attribute, AttributeType, KeyType, ObjectClass, ObjectHandle};
use cryptoki::session::{Session, UserType};
use lull_bundle::{PublicKey, Signature};
use lull_ring::signature::{ED25519, UnparsedPublicKey};
use percent_encoding::percent_decode_str;

use super::passphrase;

/// How such a URI starts.
pub const SCHEME: &str = "pkcs11:";
const EXAMPLE: &str = "pkcs11:token=TOKEN;object=KEY?module-path=/path/to/module.so";
/// The object identifier of Ed25519, in DER.
const CURVE: [u8; 5] = [6, 3, 0x2b, 0x65, 0x70];
/// What `p11tool` prints beside the attributes that are heeded.
const IGNORED: [&str; 3] = ["manufacturer", "model", "type"];

/// A key that has been found.
#[derive(Debug)]
pub struct Hsm {
    session: Session,
    private_key: ObjectHandle,
    /// Its public half.
    pub public_key: PublicKey,
}

struct Uri(BTreeMap<String, Vec<u8>>);

impl Uri {
    fn parse(text: &str) -> Result<Self, String> {
        let mut attributes = BTreeMap::new();
        for pair in text[SCHEME.len()..].split([';', '?', '&']).filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').unwrap_or((pair, "")) {
                (name @ ("token" | "serial" | "object" | "id" | "module-path"), value) => {
                    attributes.insert(name.into(), percent_decode_str(value).collect());
                }
                (name, _) if IGNORED.contains(&name) => {}
                (name, _) => {
                    return Err(format!("has {name:?} in its URI, which Lull does not take"));
                }
            }
        }
        let has = |name| attributes.contains_key(name);
        if !has("module-path") || !(has("object") || has("id")) {
            return Err(format!("needs a URI like {EXAMPLE}"));
        }
        Ok(Self(attributes))
    }

    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| String::from_utf8_lossy(value).into())
    }

    fn template(&self, class: ObjectClass) -> Vec<Attribute> {
        let label = self.0.get("object").cloned().map(Attribute::Label);
        let id = self.0.get("id").cloned().map(Attribute::Id);
        let kind = [Attribute::Class(class), Attribute::KeyType(KeyType::EC_EDWARDS)];
        kind.into_iter().chain(label).chain(id).collect()
    }

    fn log_in(&self, for_writing: bool) -> Result<Session, String> {
        let module = Pkcs11::new(self.text("module-path").unwrap_or_default());
        let module = module.map_err(|cause| format!("has a module that does not load: {cause}"))?;
        match module.initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK)) {
            Ok(()) | Err(Error::Pkcs11(RvError::CryptokiAlreadyInitialized, _)) => {}
            Err(cause) => return Err(failed(cause)),
        }
        let mut tokens = Vec::new();
        for slot in module.get_slots_with_initialized_token().map_err(failed)? {
            let token = module.get_token_info(slot).map_err(failed)?;
            let matches = |name, value: &str| self.text(name).is_none_or(|wanted| wanted == value);
            if matches("token", token.label()) && matches("serial", token.serial_number()) {
                tokens.push((slot, format!("the token {:?}", token.label())));
            }
        }
        let [(slot, token)] = &tokens[..] else {
            return Err(format!("has a URI that fits {} tokens, and must fit one", tokens.len()));
        };
        let open = if for_writing { Pkcs11::open_rw_session } else { Pkcs11::open_ro_session };
        let session = open(&module, *slot).map_err(failed)?;
        match session.login(UserType::User, Some(&passphrase::of(token)?.into())) {
            Ok(()) | Err(Error::Pkcs11(RvError::UserAlreadyLoggedIn, _)) => Ok(session),
            Err(Error::Pkcs11(RvError::PinIncorrect, _)) => {
                Err("does not open with that PIN".into())
            }
            Err(cause) => Err(failed(cause)),
        }
    }
}

fn failed(cause: Error) -> String {
    format!("is in an HSM that fails: {cause}")
}

impl Hsm {
    /// Logs in, and finds the one key that `uri` names.
    pub fn open(uri: &str) -> Result<Self, String> {
        let uri = Uri::parse(uri)?;
        Self::find(uri.log_in(false)?, &uri)
    }

    /// Has the token make that key, which then never leaves it.
    pub fn generate(uri: &str) -> Result<Self, String> {
        let uri = Uri::parse(uri)?;
        let session = uri.log_in(true)?;
        let [mut public, mut private] =
            [ObjectClass::PUBLIC_KEY, ObjectClass::PRIVATE_KEY].map(|class| uri.template(class));
        if !session.find_objects(&private).map_err(failed)?.is_empty() {
            return Err("exists, and a key never replaces another".into());
        }
        public.extend([Attribute::Token(true), Attribute::EcParams(CURVE.into())]);
        private
            .extend([Attribute::Token, Attribute::Sensitive, Attribute::Sign].map(|it| it(true)));
        private.extend([Attribute::Private(true), Attribute::Extractable(false)]);
        let made = session.generate_key_pair(&Mechanism::EccEdwardsKeyPairGen, &public, &private);
        made.map_err(failed).and_then(|_| Self::find(session, &uri))
    }

    fn find(session: Session, uri: &Uri) -> Result<Self, String> {
        let only = |class| match session.find_objects(&uri.template(class)).map_err(failed)?[..] {
            [only] => Ok(only),
            ref all => {
                Err(format!("has a URI that fits {} Ed25519 keys, and must fit one", all.len()))
            }
        };
        let (private_key, public) =
            (only(ObjectClass::PRIVATE_KEY)?, only(ObjectClass::PUBLIC_KEY)?);
        // Some tokens wrap the point in an octet string.
        match &session.get_attributes(public, &[AttributeType::EcPoint]).map_err(failed)?[..] {
            [Attribute::EcPoint(point)] if matches!(point.len(), 32 | 34) => {
                let public_key = *point.last_chunk().expect("it is long enough");
                Ok(Self { session, private_key, public_key })
            }
            _ => Err("is not an Ed25519 key".into()),
        }
    }

    /// Signs, and checks that the two halves belong together.
    pub fn sign(&self, bytes: &[u8]) -> Result<Signature, String> {
        let mechanism = Mechanism::Eddsa(EddsaParams::new(EddsaSignatureScheme::Pure));
        let signature = self.session.sign(&mechanism, self.private_key, bytes).map_err(failed)?;
        let checked = UnparsedPublicKey::new(&ED25519, self.public_key).verify(bytes, &signature);
        let signature = checked.ok().and_then(|()| signature.try_into().ok());
        signature.ok_or("makes signatures that its public half does not verify".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_decoded_and_a_pin_in_it_is_refused_unquoted() {
        let uri = "pkcs11:model=M;token=Our%20HSM;id=%01%ff;type=private?module-path=/a.so";
        let read = Uri::parse(uri).unwrap();
        assert_eq!(
            (read.text("token").unwrap(), &read.0["id"][..]),
            ("Our HSM".into(), &[1, 0xff][..])
        );
        let refusal = Uri::parse(&format!("{uri}&pin-value=1234")).err().unwrap();
        assert!(refusal.contains("pin-value") && !refusal.contains("1234"), "{refusal}");
        assert!(Uri::parse("pkcs11:object=a").err().unwrap().contains("module-path"));
    }
}
