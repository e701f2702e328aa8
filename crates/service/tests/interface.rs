//! A client and a server from one trait, joined directly.

use lull_service::{Caller, Error, Server, Transport, User, interface, json_request};
use serde::{Deserialize, Serialize};

const CALLER: Caller = Caller { name: "linux", user: Some(User { uid: 7, gid: 8 }) };

#[derive(Debug, Deserialize, PartialEq, Serialize, thiserror::Error)]
enum Refused {
    #[error("only {0} left")]
    Short(u64),
    #[error(transparent)]
    Other(#[from] Error),
}

#[interface]
trait Bank {
    fn withdraw(&mut self, call: u64, note: Option<String>) -> Result<u64, Refused>;
    fn whoami(&mut self, caller: &Caller, prefix: &str) -> Result<String, Error>;
    fn r#break(&mut self) -> Result<(), Error>;
}

struct Account(u64);

impl Bank for Account {
    fn withdraw(&mut self, amount: u64, _: Option<String>) -> Result<u64, Refused> {
        self.0 = self.0.checked_sub(amount).ok_or(Refused::Short(self.0))?;
        Ok(self.0)
    }

    fn whoami(&mut self, caller: &Caller, prefix: &str) -> Result<String, Error> {
        Ok(format!("{prefix}{}", caller.user.unwrap().uid))
    }

    fn r#break(&mut self) -> Result<(), Error> {
        Err(Error::with_code(42, "broken"))
    }
}

struct Wire<F>(F);

impl<F: FnMut(&[u8]) -> Result<Vec<u8>, Error>> Transport for Wire<F> {
    fn send(&mut self, request: &[u8]) -> Result<Vec<u8>, Error> {
        self.0(request)
    }
}

#[test]
fn values_and_errors_arrive_with_their_types() {
    let mut server = BankServer(Account(10));
    let mut client = BankClient(Wire(|request: &[u8]| server.answer(&CALLER, request)));
    assert_eq!(client.withdraw(3, None), Ok(7));
    assert_eq!(client.withdraw(8, Some("rent".into())), Err(Refused::Short(7)));
    assert_eq!(client.whoami("user ").unwrap(), "user 7");
    assert_eq!(client.r#break(), Err(Error::with_code(42, "broken")));
}

#[test]
fn the_bytes_never_change() {
    let mut client = BankClient(Wire(|request: &[u8]| {
        assert_eq!(request, b"\xb1\x08withdraw\xac\x02\x01\x01a");
        Ok(b"\x01\x00\x05".into())
    }));
    assert_eq!(client.withdraw(300, Some("a".into())), Err(Refused::Short(5)));
    assert_eq!(json_request("a", b"{}"), b"\xb2a\n{}");
}

#[test]
fn a_failed_call_or_a_strange_reply_is_the_clients_error() {
    let mut client = BankClient(Wire(|_: &[u8]| Err(Error::new("gone"))));
    assert_eq!(client.withdraw(1, None), Err(Refused::Other(Error::new("gone"))));
    let mut echo = BankClient(Wire(|request: &[u8]| Ok(request.into())));
    assert_eq!(echo.r#break().unwrap_err().code(), Error::SERVICE_FAILED);
}

#[test]
fn json_calls_the_same_methods_and_a_mistake_runs_none() {
    let mut server = BankServer(Account(10));
    let mut call =
        |method, json: &str| server.answer(&CALLER, &json_request(method, json.as_bytes()));
    for (method, json, complaint) in [
        ("withdraw", "{}", "needs the argument `call`"),
        ("withdraw", r#"{"call": -1}"#, "bad `call`"),
        ("withdraw", r#"{"call": 1, "nte": "x"}"#, "has no argument `nte`"),
        ("withdraw", r#"{"call": 1, "call": 2}"#, "twice"),
        ("withdraw", "[1]", "expected an object"),
        ("withdraw", r#"{"call": 1} x"#, "trailing"),
        ("whoami", r#"{"prefix": "", "caller": 0}"#, "has no argument `caller`"),
        ("deposit", "{}", "the methods are: withdraw, whoami, break"),
    ] {
        let error = call(method, json).unwrap_err();
        assert!(
            error.code() == Error::BAD_REQUEST && error.message().contains(complaint),
            "{error}"
        );
    }
    assert_eq!(call("withdraw", r#"{"call": 4}"#).unwrap(), b"6");
    assert_eq!(call("withdraw", r#"{"call": 7}"#), Err(Error::new("only 6 left")));
    assert_eq!(call("break", "{}"), Err(Error::with_code(42, "broken")));
}

#[test]
fn no_request_cut_short_or_run_on_is_carried_out() {
    let request = b"\xb1\x08withdraw\x03\x01\x02ab";
    let (mut server, mut random) = (BankServer(Account(10)), fastrand::Rng::with_seed(1));
    for length in 0..request.len() {
        assert!(server.answer(&CALLER, &request[..length]).is_err(), "{length}");
        let longer = [&request[..], &vec![random.u8(..); length + 1]].concat();
        assert!(server.answer(&CALLER, &longer).is_err());
    }
    assert_eq!(server.0.0, 10);
}
