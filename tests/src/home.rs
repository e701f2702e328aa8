//! Keeps every test, and each run of the tool that it starts, from the user's own keys and devices.

#[ctor::ctor]
fn use_a_data_folder_of_the_tests_own() {
    // SAFETY: this runs before `main`, so there is no other thread.
    unsafe { std::env::set_var("XDG_DATA_HOME", lull::build::user_keys::folder_for_tests()) };
}
