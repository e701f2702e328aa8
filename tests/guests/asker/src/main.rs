//! A TEE or PAL that asks the user, and tells Linux the answer. A request is a command and a text.

#![no_std]
#![no_main]

use lull_sdk::console::Prompt;
use lull_sdk::{Error, Reply, Request};

lull_sdk::tee!(handle);

fn handle(request: &Request, reply: &mut Reply) -> Result<(), Error> {
    let line = str::from_utf8(request.bytes()).map_err(|_| Error::new("not text"))?;
    let (command, text) = line.split_once(' ').unwrap_or((line, ""));
    let prompt = Prompt::new(text).timeout(lull_sdk::console::MAX_SECONDS);
    match command {
        "secret" => reply.write(prompt.secret()?.as_bytes()),
        "hurry" => prompt.timeout(1).confirm(),
        "token" => reply.write(&prompt.confirm_with_token(b"8 bytes!")?),
        // What a console would bind, with nobody asked.
        "forge" => reply.write(&lull_sdk::vault::token(b"8 bytes!", Some(text.as_bytes()))?),
        _ => Err(Error::new("no such command")),
    }
}
