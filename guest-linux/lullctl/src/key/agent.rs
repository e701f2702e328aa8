//! `lullctl key agent`: the socket, the background process and a thread for each client.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{self, Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{env, fs, thread};

use lull_client::Lull;
use rustix::fs::{Mode, fchmod};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::keys::Keys;
use super::offer::Offer;
use super::ssh_agent::{Identities, converse, serves};
use crate::Failure;

/// One more ends the oldest connection, so that clients who never leave cannot keep others out.
const MAX_CLIENTS: usize = 64;
/// The pause after running out of files or memory.
const BACK_OFF: Duration = Duration::from_millis(100);
/// How long whatever listens already may take to say what it is.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to listen
    #[arg(short = 'a', long, value_name = "PATH", default_value = "/run/lull-keys.sock")]
    socket: PathBuf,
    /// Stay in the foreground, and report failures on standard error
    #[arg(short = 'D', long)]
    foreground: bool,
    /// This is the background process, and standard input is its socket
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn run(arguments: &Arguments, keys: &Keys, out: &mut impl Write) -> Result<(), Failure> {
    let failed = || Failure::file("listen on", &arguments.socket);
    let offer = &Offer::new(keys);
    if arguments.detached {
        let _ = rustix::process::setsid();
        let listener = io::stdin().as_fd().try_clone_to_owned().map_err(failed())?;
        return serve(&listener.into(), offer).map_err(failed());
    }
    // A background process could tell nobody that there is no keystore.
    Lull::new().open(&keys.tee)?;
    let socket = path::absolute(&arguments.socket).map_err(failed())?;
    let listener = match listen(&socket) {
        Err(cause) if cause.kind() == ErrorKind::AddrInUse && !arguments.foreground => {
            check_is_ours(&socket, offer).map_err(failed())?;
            None
        }
        listener => Some(listener.map_err(failed())?),
    };
    let quoted = socket.to_string_lossy().replace('\'', r"'\''");
    writeln!(out, "SSH_AUTH_SOCK='{quoted}'; export SSH_AUTH_SOCK;")?;
    let mut announce =
        |id| writeln!(out, "SSH_AGENT_PID={id}; export SSH_AGENT_PID;").and(out.flush());
    match listener {
        None => Ok(()),
        Some(listener) if arguments.foreground => {
            announce(process::id())?;
            serve(&listener, offer).map_err(failed())
        }
        Some(listener) => Ok(announce(detach(listener).map_err(failed())?)?),
    }
}

/// Fails with [`ErrorKind::AddrInUse`] only if an agent is listening there already.
fn listen(path: &Path) -> io::Result<UnixListener> {
    if let Ok(found) = fs::symlink_metadata(path) {
        if !found.file_type().is_socket() {
            return Err(io::Error::other("it exists, and is not a socket"));
        }
        match UnixStream::connect(path) {
            Ok(_) => return Err(ErrorKind::AddrInUse.into()),
            Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
            Err(cause) => return Err(cause),
        }
    }
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    // Linux gives the file this mode as it creates it, so it is never open to others.
    fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
    net::bind(&socket, &SocketAddrUnix::new(path)?)?;
    net::listen(&socket, MAX_CLIENTS as i32)?;
    Ok(socket.into())
}

fn check_is_ours(socket: &Path, keys: &impl Identities) -> io::Result<()> {
    let agent = UnixStream::connect(socket)?;
    agent.set_read_timeout(Some(PATIENCE))?;
    if serves(agent, keys).unwrap_or(false) {
        return Ok(());
    }
    Err(io::Error::other("the agent there has other keys; name another socket with --socket"))
}

/// Runs this command again in the background, and returns that process's ID.
fn detach(listener: UnixListener) -> io::Result<u32> {
    let mut agent = Command::new(env::current_exe()?);
    agent.args(env::args_os().skip(1)).arg("--detached");
    agent.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(agent.spawn()?.id())
}

/// Returns only once `listener` no longer listens.
fn serve(listener: &UnixListener, keys: &impl Identities) -> io::Result<()> {
    let mut clients = VecDeque::<Weak<UnixStream>>::new();
    thread::scope(|scope| {
        loop {
            let client = match listener.accept() {
                Ok((client, _)) => Arc::new(client),
                Err(cause)
                    if listener.local_addr().is_err()
                        || cause.kind() == ErrorKind::InvalidInput =>
                {
                    return Err(cause);
                }
                Err(_) => {
                    thread::sleep(BACK_OFF);
                    continue;
                }
            };
            clients.retain(|client| client.strong_count() > 0);
            if clients.len() == MAX_CLIENTS
                && let Some(oldest) = clients.pop_front().and_then(|oldest| oldest.upgrade())
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            clients.push_back(Arc::downgrade(&client));
            // Without a thread, the client finds its connection closed.
            let _ = thread::Builder::new().spawn_scoped(scope, move || converse(&*client, keys));
        }
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;

    use super::super::ssh_agent::tests::OneKey;
    use super::*;

    #[test]
    fn stuck_and_oversized_clients_keep_nobody_out() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("socket");
        let listener = listen(&path).unwrap();
        thread::spawn(move || serve(&listener, &OneKey));
        let send = |bytes: &[u8]| {
            let mut client = UnixStream::connect(&path).unwrap();
            client.write_all(bytes).unwrap();
            client
        };
        let is_closed = |client: &mut UnixStream| !matches!(client.read(&mut [0]), Ok(1));

        let mut stuck: Vec<_> = (0..=MAX_CLIENTS).map(|_| send(b"\0\0\0\x09\x0d")).collect();
        assert!(is_closed(&mut stuck[0]));
        assert!(is_closed(&mut send(b"\xff\xff\xff\xff")));

        // An empty request and one to remove every key are refused, and the list follows.
        let mut replies = [0; 19];
        send(b"\0\0\0\0\0\0\0\x01\x13\0\0\0\x01\x0b").read_exact(&mut replies).unwrap();
        assert_eq!(&replies, b"\0\0\0\x01\x05\0\0\0\x01\x05\0\0\0\x44\x0c\0\0\0\x01");
    }

    #[test]
    fn the_socket_is_private_and_replaces_only_a_dead_one() {
        let scratch = tempfile::tempdir().unwrap();
        let [path, file] = ["socket", "file"].map(|name| scratch.path().join(name));
        let first = listen(&path).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(listen(&path).unwrap_err().kind(), ErrorKind::AddrInUse);
        drop(first);
        listen(&path).unwrap();

        fs::write(&file, "kept").unwrap();
        assert!(listen(&file).is_err());
        assert_eq!(fs::read(&file).unwrap(), b"kept");
    }
}
