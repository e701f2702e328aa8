//! `otp add ACCOUNT` reads a secret, `otp ACCOUNT` prints a code, and `otp remove ACCOUNT` forgets it.

use std::error::Error;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use lull_client::{Escaped, Lull};
use totp::TotpClient;

fn main() -> ExitCode {
    let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("otp: {}", Escaped::line(error.to_string().as_bytes()));
    ExitCode::FAILURE
}

fn run(arguments: &[String]) -> Result<(), Box<dyn Error>> {
    let mut store = TotpClient(Lull::new().open("totp")?);
    match arguments {
        [verb, account] if verb == "add" => {
            let secret = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
            store.add(account.clone(), secret)?;
        }
        [verb, account] if verb == "remove" => store.remove(account.clone())?,
        [account] => {
            let code = store.code(account.clone(), UNIX_EPOCH.elapsed()?.as_secs())?;
            println!("{}", Escaped::line(code.as_bytes()));
        }
        _ => return Err("usage: otp [add|remove] ACCOUNT".into()),
    }
    Ok(())
}
