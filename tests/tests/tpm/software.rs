//! The guide's commands for TLS and SSH. The `debian` suite has those that need systemd.

use lull_system_tests::{Machine, assert_contains, guide, scenarios, system, wait_until};

#[test]
#[ignore = "needs --full"]
fn debians_programs_use_keys_in_the_tpm() {
    let linux = &mut Machine::boot(&system("tpm-software"));
    scenarios!(linux, [curl_and_openssl_authenticate, ssh_logs_in]);
    assert_eq!(linux.ok("lullctl log tpm"), "");
}

fn curl_and_openssl_authenticate(linux: &mut Machine) {
    let [request, connect] = &guide::commands("tpm", "Authenticate with TLS")[..] else { panic!() };
    let here = "cd /tmp; SERVER=127.0.0.1:4433";
    linux.ok(&format!("{here}\n{request}"));
    assert_contains(&linux.ok("cat /tmp/client.key"), "BEGIN TSS2 PRIVATE KEY");
    linux.ok("set -e; cd /tmp
         openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=server \
             -addext subjectAltName=IP:127.0.0.1 -keyout ca.key -out ca.pem
         openssl x509 -req -in client.csr -CA ca.pem -CAkey ca.key -out client.pem
         openssl s_server -accept 127.0.0.1:4433 -www -cert ca.pem -key ca.key -CAfile ca.pem \
             -Verify 1 -verify_return_error </dev/null >/dev/null 2>&1 &");
    wait_until("the server", || linux.ok("netstat -ltn").contains(":4433"));
    linux.fails("curl --cacert /tmp/ca.pem https://127.0.0.1:4433/");
    // The server's page shows the client's certificate.
    let pages = linux.ok(&format!("{here}\n{connect}"));
    assert_eq!(pages.matches("Subject: CN=device").count(), 2, "{pages}");
}

fn ssh_logs_in(linux: &mut Machine) {
    let [create, log_in] = &guide::commands("tpm", "Log in with SSH")[..] else { panic!() };
    let here = "cd /tmp; export HOME=/root SSH_ASKPASS=/tmp/pin SSH_ASKPASS_REQUIRE=force
                PIN=1234 ADMIN_PIN=5678 HOST=127.0.0.1";
    linux.ok(&format!("{here}\n{create}"));
    linux.ok(
        r"set -e; mkdir -p -m 700 /root/.ssh /etc/dropbear; cp /tmp/tpm.pub /root/.ssh/authorized_keys
          printf 'StrictHostKeyChecking no\nPreferredAuthentications publickey\n' >/root/.ssh/config
          printf '#!/bin/sh\ncat /tmp/typed\n' >/tmp/pin; chmod +x /tmp/pin
          dropbear -R -s -p 127.0.0.1:22",
    );
    linux.fails(&format!("{here}; echo 4321 >typed\n{log_in}"));
    assert_eq!(linux.ok(&format!("{here}; echo $PIN >typed\n{log_in}")), "lull");
}
