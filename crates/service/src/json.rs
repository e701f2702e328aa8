//! The encoding that `lullctl call` and scripts use.
//!
//! A request is [`MARK`], the method's name, a line feed, and an object with the arguments by name.
//! A reply is the method's value. Its error becomes the call's, in words.

use crate::error::in_words;
use crate::{Error, Failure};
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Stands for this encoding's first version.
pub const MARK: u8 = 0xb2;
/// Keeps an object of tiny keys from taking many times its size of the TEE's heap.
const MAX_ARGUMENTS: usize = 64;

/// The request that calls `method`. `arguments` is a JSON object, and the reply is JSON.
pub fn request(method: &str, arguments: &[u8]) -> Vec<u8> {
    [&[MARK], method.as_bytes(), b"\n", arguments].concat()
}

pub struct Call<'a> {
    method: &'a str,
    arguments: BTreeMap<String, &'a RawValue>,
}

impl<'a> Call<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let text = str::from_utf8(bytes).map_err(|_| refuse("the request is not UTF-8".into()))?;
        let (method, object) = text.split_once('\n').unwrap_or((text, "{}"));
        let arguments = serde_json::from_str::<Arguments>(object);
        let arguments = arguments.map_err(|cause| refuse(format!("bad arguments: {cause}")))?;
        Ok(Self { method, arguments: arguments.0 })
    }
}

impl<'a> crate::Call<'a> for Call<'a> {
    fn method(&self) -> &'a str {
        self.method
    }

    fn argument<T: Deserialize<'a>>(&mut self, name: &str) -> Result<T, Error> {
        let method = self.method;
        match self.arguments.remove(name) {
            Some(value) => serde_json::from_str(value.get())
                .map_err(|cause| refuse(format!("bad `{name}` for `{method}`: {cause}"))),
            // An `Option` may be left out.
            None => serde_json::from_str("null")
                .map_err(|_| refuse(format!("`{method}` needs the argument `{name}`"))),
        }
    }

    fn end(&self) -> Result<(), Error> {
        match self.arguments.keys().next() {
            Some(name) => Err(refuse(format!("`{}` has no argument `{name:.64}`", self.method))),
            None => Ok(()),
        }
    }

    fn reply(self, outcome: Result<impl Serialize, impl Failure>) -> Result<Vec<u8>, Error> {
        let value = outcome.map_err(|failure| in_words(&failure))?;
        let unfit = |cause| {
            Error::new(format!(
                "`{}` ran, but JSON has no form for its reply: {cause}",
                self.method
            ))
        };
        serde_json::to_vec(&value).map_err(unfit)
    }
}

fn refuse(message: String) -> Error {
    Error::with_code(Error::BAD_REQUEST, message)
}

/// An object of a few keys, each given once.
struct Arguments<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Deserialize<'a> for Arguments<'a> {
    fn deserialize<D: serde::Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'a> serde::de::Visitor<'a> for Arguments<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str(r#"an object such as {"name": "value"}"#)
    }

    fn visit_map<M: serde::de::MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        use serde::de::Error;
        while let Some((name, value)) = map.next_entry()? {
            if self.0.insert(name, value).is_some() {
                return Err(M::Error::custom("an argument is given twice"));
            } else if self.0.len() > MAX_ARGUMENTS {
                return Err(M::Error::custom("there are too many"));
            }
        }
        Ok(self)
    }
}
