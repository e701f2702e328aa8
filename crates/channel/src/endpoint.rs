//! One end of the channel: its sessions, and when it sleeps and rings.

use std::mem::take;
use std::ops::{BitOr, BitOrAssign};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use crate::layout::REFUSED;
use crate::ring::Rings;
use crate::{Cause, Lane, Side, Window};

/// What a sleeping side wants to be woken for. The start or end of a session always wakes it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Interest(u8);

impl Interest {
    /// A message to receive.
    pub const fn message(lane: Lane) -> Self {
        Self(1 << lane as u8)
    }

    /// Room to send.
    pub const fn room(lane: Lane) -> Self {
        Self(0x10 << lane as u8)
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Interest {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// What [`Endpoint::update`] found.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Change {
    /// A session began, with empty rings.
    Opened,
    /// The session ended. The next one is on its way.
    Closed(Cause),
}

/// One end of the channel. It allocates nothing, and no content of the window makes it panic.
#[derive(Debug)]
pub struct Endpoint<'w> {
    window: &'w Window,
    side: Side,
    rings: [Rings<'w>; 3],
    session: u64,
    is_open: bool,
    unreported: Option<Change>,
    /// What the peer can do thanks to this round.
    news: Interest,
    session_changed: bool,
    sleeps: u64,
    /// The peer's sleep that was last rung for. One ring ends it, however late the peer runs.
    rung_for: u64,
}

impl<'w> Endpoint<'w> {
    /// The main Linux's end. `seed` should differ from run to run: it numbers the sessions.
    pub fn host(window: &'w Window, seed: u32) -> Self {
        let mut host = Self::new(window, Side::Host, u64::from(seed) << 32);
        host.reset();
        host
    }

    /// The VM's end.
    pub fn guest(window: &'w Window) -> Self {
        let last_accepted = window[Side::Guest.session()].load(Acquire);
        let mut guest = Self::new(window, Side::Guest, last_accepted);
        // The window outlives VMs and their agents, but the counts of that session did not.
        guest.reset();
        guest
    }

    fn new(window: &'w Window, side: Side, session: u64) -> Self {
        // Else the peer might ring for a predecessor's sleep, and then not for ours of that number.
        window[side.sleep()].store(0, Relaxed);
        Self {
            window,
            side,
            rings: Lane::ALL.map(|lane| Rings::new(window, side, lane)),
            session,
            is_open: false,
            unreported: None,
            news: Interest::default(),
            session_changed: false,
            sleeps: 0,
            rung_for: 0,
        }
    }

    /// Whether messages can flow.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub(crate) fn side(&self) -> Side {
        self.side
    }

    /// The number of the open session.
    pub(crate) fn session(&self) -> Option<u64> {
        self.is_open.then_some(self.session)
    }

    /// Ends the session, without a [`Change`] to say so, and asks for a new one.
    pub fn reset(&mut self) {
        (self.is_open, self.unreported, self.session_changed) = (false, None, true);
        match self.side {
            Side::Host => {
                self.session = self.session.wrapping_add(1).max(1);
                self.enter_session();
            }
            Side::Guest => self.window[REFUSED].store(self.session, Release),
        }
    }

    /// Starts a round. Until the next, at most a ring's worth can be sent or received on a lane.
    pub fn update(&mut self) -> Option<Change> {
        self.window[self.side.sleep()].store(0, Relaxed);
        self.look();
        self.unreported.take()
    }

    /// Whether [`Self::send`] would succeed.
    #[inline]
    pub fn has_room(&self, lane: Lane) -> bool {
        self.is_open && self.rings[lane as usize].has_room()
    }

    /// Sends `message`, unless the ring is full or no session is open.
    ///
    /// # Panics
    ///
    /// If it is longer than [`Lane::capacity`].
    #[inline]
    pub fn send(&mut self, lane: Lane, message: &[u8]) -> bool {
        assert!(message.len() <= lane.capacity());
        let has_room = self.has_room(lane);
        if has_room {
            self.rings[lane as usize].send(message);
            self.news |= Interest::message(lane);
        }
        has_room
    }

    /// Copies the next message to `buffer`. One that does not fit ends the session.
    #[inline]
    pub fn receive<'b>(&mut self, lane: Lane, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
        if !self.is_open || !self.rings[lane as usize].has_message() {
            return None;
        }
        self.news |= Interest::room(lane);
        self.rings[lane as usize].receive(buffer).map_err(|cause| self.close(cause)).ok()
    }

    /// Ends a round, and says whether to ring the peer's doorbell.
    pub fn must_ring(&mut self) -> bool {
        // Pairs with the fence in `may_sleep`: the peer sees our counts, or we see that it sleeps.
        fence(SeqCst);
        let sleep = self.window[self.side.peer().sleep()].load(Relaxed);
        let wakes = take(&mut self.news).meets(Interest(sleep as u8)) && sleep != self.rung_for;
        if wakes {
            self.rung_for = sleep;
        }
        take(&mut self.session_changed) || wakes
    }

    /// Says whether to wait for the doorbell, which the peer will then ring for `interest`.
    pub fn may_sleep(&mut self, interest: Interest) -> bool {
        self.sleeps += 1;
        self.window[self.side.sleep()].store(self.sleeps << 8 | u64::from(interest.0), Relaxed);
        fence(SeqCst);
        self.look();
        let is_due = |lane: Lane| {
            let rings = &self.rings[lane as usize];
            (interest.meets(Interest::message(lane)) && rings.has_message())
                || (interest.meets(Interest::room(lane)) && rings.has_room())
        };
        let has_work = self.is_open && Lane::ALL.into_iter().any(is_due);
        !(has_work || self.unreported.is_some() || self.session_changed)
    }

    fn look(&mut self) {
        if self.unreported.is_some() {
            return;
        }
        if !self.is_open {
            return self.shake_hands();
        }
        let checked = self.check_session();
        let checked = checked.and_then(|()| self.rings.iter_mut().try_for_each(Rings::update));
        if let Err(cause) = checked {
            self.close(cause);
        }
    }

    fn session_words(&self) -> [u64; 3] {
        [Side::Host.session(), Side::Guest.session(), REFUSED]
            .map(|at| self.window[at].load(Acquire))
    }

    fn check_session(&self) -> Result<(), Cause> {
        let [offered, accepted, refused] = self.session_words().map(|word| word == self.session);
        match self.side {
            Side::Host if refused => Err(Cause::Renewed),
            Side::Guest if !offered => Err(Cause::Renewed),
            _ if offered && accepted => Ok(()),
            _ => Err(Cause::BadSession),
        }
    }

    #[cold]
    fn shake_hands(&mut self) {
        let [offered, accepted, refused] = self.session_words();
        match self.side {
            Side::Host if refused == self.session || offered != self.session => self.reset(),
            Side::Host if accepted == self.session => self.open(),
            Side::Guest if offered != 0 && offered != refused => {
                self.session = offered;
                self.enter_session();
                self.session_changed = true;
                self.open();
            }
            _ => {}
        }
    }

    /// The peer reads none of our counts before it has seen the session's number.
    fn enter_session(&mut self) {
        self.rings.iter_mut().for_each(Rings::clear);
        self.window[self.side.session()].store(self.session, Release);
    }

    fn open(&mut self) {
        (self.is_open, self.unreported, self.rung_for) = (true, Some(Change::Opened), 0);
    }

    #[cold]
    fn close(&mut self, cause: Cause) {
        self.reset();
        self.unreported = Some(Change::Closed(cause));
    }
}
