//! The proxy's end of an open channel, and the clock that paces it.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use lull_usb_channel::{Channel, Content, Control, Error};
use lull_usb_protocol::Link;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Records go at least this often, so that a lost one is soon missed.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// Those of a paced device go exactly this often.
const PACE: Duration = Duration::from_millis(25);
/// The TEE answers each record. With so many unanswered, the proxy waits.
const WINDOW: usize = 8;
/// How long Linux can hold a device without passing anything on.
const SILENCE: Duration = Duration::from_secs(30);

/// How a session ends.
pub enum End {
    /// The proxy closes the channel.
    Ours(Error),
    /// The TEE has closed it.
    Theirs(Option<Error>),
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

pub enum Event {
    Data(Vec<u8>),
    Control(Control),
    /// The watched file can be read.
    Readable,
    /// It is time to send a record.
    Beat,
}

pub struct TeeEnd<'a> {
    link: &'a mut Link,
    channel: &'a mut Channel,
    interval: Duration,
    next_beat: Instant,
    last_heard: Instant,
    unanswered: usize,
}

impl<'a> TeeEnd<'a> {
    pub fn new(link: &'a mut Link, channel: &'a mut Channel) -> Self {
        let (last_heard, interval) = (Instant::now(), HEARTBEAT);
        Self {
            link,
            channel,
            interval,
            next_beat: last_heard + interval,
            last_heard,
            unanswered: 0,
        }
    }

    pub fn start_pacing(&mut self) {
        (self.interval, self.next_beat) = (PACE, Instant::now());
    }

    /// Sends one record.
    pub fn send(&mut self, content: Content) {
        let mut frames = Vec::new();
        match content {
            Content::Data(data) => self.channel.seal_data(data, &mut frames),
            Content::Control(message) => self.channel.seal_control(&message, &mut frames),
        }
        self.unanswered += 1;
        // If the link is broken, reading says so, after any last words of the TEE's.
        let _ = self.link.send_bytes(&frames);
    }

    /// Waits for something to do.
    pub fn next(&mut self, watched: Option<BorrowedFd>) -> Result<Event, End> {
        loop {
            let (now, may_send) = (Instant::now(), self.unanswered < WINDOW);
            if now >= self.next_beat {
                // Beats stay on their grid, whatever the work between them took.
                while self.next_beat <= now {
                    self.next_beat += self.interval;
                }
                if may_send {
                    return Ok(Event::Beat);
                }
            }
            if let Some(event) = self.take_record()? {
                return Ok(event);
            }
            if self.last_heard.elapsed() > SILENCE {
                return Err(self.channel.blame(Error::Silent).into());
            }
            let mut files = vec![PollFd::new(&*self.link, PollFlags::IN)];
            let watched = watched.filter(|_| self.unanswered < WINDOW);
            files.extend(watched.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)));
            let wait = Timespec::try_from(self.next_beat.saturating_duration_since(Instant::now()));
            let _ = poll(&mut files, Some(&wait.unwrap_or_default()));
            match files.iter().position(|file| !file.revents().is_empty()) {
                Some(0) => self.link.fill(SILENCE).map_err(|e| self.channel.blame(e.reason()))?,
                Some(_) => return Ok(Event::Readable),
                None => {}
            }
        }
    }

    /// The next record that has arrived and holds something.
    fn take_record(&mut self) -> Result<Option<Event>, End> {
        while let Some(mut frame) = self.link.buffered().map_err(|_| Error::Changed)? {
            let content = self.channel.open(&mut frame)?;
            (self.last_heard, self.unanswered) =
                (Instant::now(), self.unanswered.saturating_sub(1));
            match content {
                None | Some(Content::Data([])) => {}
                Some(Content::Data(data)) => return Ok(Some(Event::Data(data.into()))),
                Some(Content::Control(Control::Close(reason))) => return Err(End::Theirs(reason)),
                Some(Content::Control(message)) => return Ok(Some(Event::Control(message))),
            }
        }
        Ok(None)
    }
}
