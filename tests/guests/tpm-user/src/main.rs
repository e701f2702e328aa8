//! Uses the vault as it is told to. A request is words, and bytes go both ways in hexadecimal.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::string::{String, ToString};
use alloc::{format, vec, vec::Vec};
use lull_ring::rand::{SecureRandom, SystemRandom};
use lull_sdk::Error;
use lull_sdk::vault::{self, Guarded, PcrPolicy};

lull_sdk::system_random!();
lull_sdk::tee!({
    let mut guarded = Guarded::new("state");
    move |request, reply| {
        let text = str::from_utf8(request.bytes()).map_err(|_| Error::new("not text"))?;
        let words: Vec<&str> = text.split_whitespace().collect();
        reply.write(obey(&words, &mut guarded)?.as_bytes())
    }
});

fn obey(words: &[&str], guarded: &mut Guarded) -> Result<String, Error> {
    Ok(match *words {
        [] => String::new(),
        ["name"] => lull_sdk::name().into(),
        ["key"] => hex::encode(lull_sdk::key()?),
        ["public-key"] => hex::encode(vault::public_key()?),
        ["pcrs"] => vault::pcrs()?.map(hex::encode).join(" "),
        ["extend", index, data] => hex::encode(vault::extend(number(index)?, data.as_bytes())?),
        ["random", length] => {
            let mut random = vec![0; number(length)?];
            let entropy = vault::random(&mut random)?;
            format!("{entropy:?} {}", hex::encode(random))
        }
        ["system-random"] => {
            let mut random = [0; 32];
            SystemRandom::new().fill(&mut random).map_err(|_| Error::new("no random bytes"))?;
            hex::encode(random)
        }
        ["seal", label, data, ref pcrs @ ..] => {
            hex::encode(vault::seal_to(label, policy(pcrs)?, data.as_bytes())?)
        }
        ["unseal", label, sealed] => text(&vault::unseal(label, &bytes(sealed)?)?),
        ["unseal-flipped", label, sealed] => unseal_flipped(label, bytes(sealed)?),
        ["token", nonce, ref data @ ..] => {
            hex::encode(vault::token(&bytes(nonce)?, data.first().map(|data| data.as_bytes()))?)
        }
        ["quote", nonce, ref data @ ..] => {
            hex::encode(vault::quote(&bytes(nonce)?, data.first().map(|data| data.as_bytes()))?)
        }
        ["counter"] => vault::counter()?.to_string(),
        ["increment"] => vault::increment()?.to_string(),
        ["guard-seal", data] => hex::encode(guarded.seal(data.as_bytes())?),
        ["guard-unseal", sealed] => text(&guarded.unseal(&bytes(sealed)?)?),
        ["guard-commit", sealed] => guarded.commit(&bytes(sealed)?).map(|()| String::new())?,
        ["guard-start-over"] => guarded.start_over().map(|()| String::new())?,
        ["raw", request] => hex::encode(lull_sdk::call("vault", &bytes(request)?)?),
        ["round-trip", size] => {
            let data: Vec<u8> = (0..number(size)?).map(|index| (index % 251) as u8).collect();
            (vault::unseal("", &vault::seal("", &data)?)? == data).to_string()
        }
        ["repeat", operation, size, count] => repeat(operation, number(size)?, number(count)?)?,
        _ => return Err(Error::new("unknown order")),
    })
}

/// Each word is `N` for the present value of PCR N, or `N=VALUE`.
fn policy(words: &[&str]) -> Result<PcrPolicy, Error> {
    words.iter().try_fold(PcrPolicy::ANY, |policy, word| {
        Ok(match word.split_once('=') {
            None => policy.present(number(word)?)?,
            Some((index, value)) => {
                let value = bytes(value)?.try_into().map_err(|_| Error::new("not a digest"))?;
                policy.value(number(index)?, value)?
            }
        })
    })
}

/// Tries `sealed` with each of its bits flipped in turn.
fn unseal_flipped(label: &str, mut sealed: Vec<u8>) -> String {
    let bits = sealed.len() * 8;
    let refused = (0..bits).filter(|bit| {
        sealed[bit / 8] ^= 1 << (bit % 8);
        let outcome = vault::unseal(label, &sealed);
        sealed[bit / 8] ^= 1 << (bit % 8);
        outcome.is_err_and(|error| error.refusal().is_some())
    });
    format!("{} of {bits} refused", refused.count())
}

/// The nanoseconds that `count` operations on `size` bytes take.
fn repeat(operation: &str, size: usize, count: usize) -> Result<String, Error> {
    let data = vec![0x5a; size];
    let sealed = vault::seal("", &data)?;
    let start = lull_sdk::uptime();
    for _ in 0..count {
        match operation {
            "seal" => vault::seal("", &data)?,
            "unseal" => vault::unseal("", &sealed)?,
            "quote" => vault::quote(&[7; 32], Some(&data))?,
            "increment" => vault::increment().map(|_| Vec::new())?,
            _ => return Err(Error::new("unknown operation")),
        };
    }
    Ok((lull_sdk::uptime() - start).as_nanos().to_string())
}

fn number(word: &str) -> Result<usize, Error> {
    word.parse().map_err(|_| Error::new("not a number"))
}

fn bytes(word: &str) -> Result<Vec<u8>, Error> {
    hex::decode(word).map_err(|_| Error::new("not hexadecimal"))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}
