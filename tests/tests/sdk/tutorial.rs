//! Follows the tutorial to the letter.

#[test]
#[ignore = "needs --full"]
fn its_commands_work_and_print_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    let commands = lull_system_tests::guide::follow("tutorial", folder.path());
    assert!(commands > 5 && folder.path().join("token").exists());
}
