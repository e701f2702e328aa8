//! Stands between `lullctl relay` and the proxy for one connection, as a hostile Linux would.
//!
//! `meddler PORT DIRECTION ACTION` writes what passes each way to `/tmp/to-tee` and `/tmp/to-proxy`.
//! It does ACTION to one record in DIRECTION, which is one of those names. It listens on PORT.

use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::time::Duration;
use std::{env, thread};

use lull_usb_protocol::{Kind, Link, PROXY_PORT};

/// By then, the user has approved and USB/IP is flowing. The test makes this file.
const SIGNAL: &str = "/tmp/meddle";

fn main() {
    let [_, port, direction, action] = &env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: meddler PORT to-tee|to-proxy none|change|replay|reorder|drop|forge");
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse().unwrap())).unwrap();
    println!("listening");
    let (relay, _) = listener.accept().unwrap();
    let proxy = TcpStream::connect(("usb-proxy", PROXY_PORT)).unwrap();
    thread::scope(|scope| {
        for (name, from, to) in [("to-tee", &proxy, &relay), ("to-proxy", &relay, &proxy)] {
            let action = if name == direction { action } else { "none" };
            scope.spawn(move || pass(name, from, to, action));
        }
    });
}

fn pass(name: &str, from: &TcpStream, mut to: &TcpStream, mut action: &str) {
    let mut from = Link::new(from.try_clone().unwrap()).unwrap();
    let mut copy = File::create(format!("/tmp/{name}")).unwrap();
    let mut receive = || from.receive(Duration::from_secs(600));
    while let Ok(mut frame) = receive() {
        copy.write_all(&frame.to_bytes()).unwrap();
        let is_due = match frame.kind {
            Kind::Endorsement => action == "forge",
            Kind::Record => action != "none" && std::fs::exists(SIGNAL).unwrap(),
            _ => false,
        };
        let frames = match if is_due { std::mem::replace(&mut action, "none") } else { "none" } {
            "none" => vec![frame],
            "change" | "forge" => {
                *frame.body.iter_mut().nth_back(20).unwrap() ^= 1;
                vec![frame]
            }
            "replay" => vec![frame.clone(), frame],
            "reorder" => vec![receive().unwrap(), frame],
            "drop" => vec![],
            other => panic!("no action is called {other}"),
        };
        frames.iter().for_each(|frame| drop(to.write_all(&frame.to_bytes())));
    }
    let _ = to.shutdown(Shutdown::Write);
}
