use lull_sandbox_protocol::control::MAX_REPLY;

use super::*;

fn listen() -> (Clients, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Clients::new(&folder.path().join("socket")).unwrap(), folder)
}

fn connect(folder: &tempfile::TempDir, packet: &[u8]) -> UnixStream {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
    let address = SocketAddrUnix::new(folder.path().join("socket")).unwrap();
    rustix::net::connect(&socket, &address).unwrap();
    let mut socket = UnixStream::from(socket);
    socket.write_all(packet).unwrap();
    socket
}

/// A client whose request is with the VM, and the request's number.
fn ask(clients: &mut Clients, folder: &tempfile::TempDir) -> (UnixStream, u64) {
    let socket = connect(folder, &encode(&Order::Ask(Request::Nothing)));
    let orders = [clients.serve(), clients.serve()].concat();
    let [(number, Order::Ask(request))] = orders.as_slice() else { panic!("{orders:?}") };
    clients.queue(*number, request.clone());
    assert_eq!(clients.next_message(), Some(ToVm::Request(*number, Request::Nothing)));
    (socket, *number)
}

fn answer(socket: &mut UnixStream) -> Answer {
    let mut buffer = vec![0; MAX_PACKET];
    let length = socket.read(&mut buffer).unwrap();
    decode(&buffer[..length]).unwrap()
}

#[test]
fn a_slow_reader_stops_its_own_credit_and_loses_nothing() {
    let (mut clients, folder) = listen();
    let (mut slow, number) = ask(&mut clients, &folder);
    let reply = |count: usize| Reply::Stdout(vec![count as u8; MAX_REPLY]);
    let mut sent = 0;
    while clients.pass_on(number, reply(sent)).is_ok() {
        sent += 1;
        clients.next_message();
        assert!(clients.clients[0].answers.len() <= CREDIT as usize);
    }

    let (mut other, other_number) = ask(&mut clients, &folder);
    clients.pass_on(other_number, Reply::Done).unwrap();
    assert_eq!(answer(&mut other), Answer::Reply(Reply::Done));

    for count in 0..sent {
        assert_eq!(answer(&mut slow), Answer::Reply(reply(count)));
        clients.serve();
    }
    assert_eq!(clients.next_message(), Some(ToVm::Credit(number, CREDIT)));
}

#[test]
fn leaving_cancels_and_later_replies_are_dropped() {
    let (mut clients, folder) = listen();
    let (socket, number) = ask(&mut clients, &folder);
    assert!(clients.await_replies());
    drop(socket);
    clients.serve();
    assert_eq!(clients.next_message(), Some(ToVm::Cancel(number)));
    assert_eq!(clients.pass_on(number, Reply::Done), Ok(()));
    assert!(clients.clients.is_empty());
}

#[test]
fn a_lost_request_says_how_and_hears_no_more() {
    let (mut clients, folder) = listen();
    let (mut socket, number) = ask(&mut clients, &folder);
    clients.lose_sent("stopped");
    clients.pass_on(number, Reply::Done).unwrap();
    assert_eq!(answer(&mut socket), Answer::Lost("stopped".into()));
    drop(clients);
    assert_eq!(socket.read(&mut [0; 8]).unwrap(), 0);
}

#[test]
fn a_crowd_waits_its_turn_and_nonsense_is_shut_out() {
    let (mut clients, folder) = listen();
    let _nonsense = connect(&folder, b"\xff\xff");
    let mut crowd: Vec<_> = (0..70).map(|_| connect(&folder, &encode(&Order::Status))).collect();
    let mut count_orders = || (0..3).map(|_| clients.serve().len()).sum::<usize>();
    assert_eq!(count_orders(), MAX_CLIENTS);
    crowd.drain(..10);
    assert_eq!(count_orders(), 70 - MAX_CLIENTS);
}
