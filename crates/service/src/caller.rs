//! Who has sent a request.

/// Who has sent a request.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Caller {
    /// `linux`, or a TEE's name in the manifest. The hypervisor vouches for it.
    pub name: &'static str,
    /// The program's user, if Linux is the caller. Only Linux's kernel vouches for it.
    pub user: Option<User>,
}

/// The effective IDs of a thread in Linux, as the first user namespace numbers them.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct User {
    /// Its user; 0 is root.
    pub uid: u32,
    /// Its primary group.
    pub gid: u32,
}
