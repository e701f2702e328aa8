//! `seed FOLDER` writes each target's seeds to `FOLDER/TARGET`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let corpus = PathBuf::from(env::args_os().nth(1).expect("usage: seed FOLDER"));
    for (number, (target, seed)) in lull_fuzz::seeds::all().into_iter().enumerate() {
        fs::create_dir_all(corpus.join(target))?;
        fs::write(corpus.join(target).join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}
