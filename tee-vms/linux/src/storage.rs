//! What this VM has stored, and the one write that may be under way. This touches nothing outside
//! itself.

use lull_ring::aead::NONCE_LEN;
use lull_sandbox_protocol::control::MAX_STORED;
use lull_sandbox_protocol::stored::{self, FILE, PLAIN, header};

use crate::sealed::{Cipher, Unopened};

type Outcome = Result<(), String>;

pub struct Storage {
    name: String,
    cipher: Cipher,
    /// The file as the main Linux last gave or confirmed it. None until the first session.
    file: Option<Vec<u8>>,
    data: Vec<u8>,
    /// While there is one, nothing is written.
    obstacle: Option<Unopened>,
    write: Option<Write>,
    /// Whether this session's daemon has shown that it has the same file.
    is_in_step: bool,
}

struct Write {
    file: Vec<u8>,
    data: Vec<u8>,
    is_sent: bool,
    outcome: Option<Outcome>,
}

impl Storage {
    pub fn new(name: &str, vm_key: &[u8; 32]) -> Self {
        Self {
            name: name.into(),
            cipher: Cipher::new(vm_key),
            file: None,
            data: Vec::new(),
            obstacle: None,
            write: None,
            is_in_step: false,
        }
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    pub fn is_plain(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.starts_with(&header(PLAIN)))
    }

    /// Fails with the cause and the way out, if the data cannot be used.
    pub fn check(&self) -> Outcome {
        let Some(obstacle) = &self.obstacle else { return Ok(()) };
        let (name, path) = (&self.name, stored::folder(&self.name).join(FILE));
        Err(format!(
            "the stored data {obstacle}, or start afresh: move {} away and run \
             `lullctl restart {name}`",
            path.display()
        ))
    }

    /// Writes nothing more in this generation.
    pub fn leave_alone(&mut self, cause: Unopened) {
        self.obstacle.get_or_insert(cause);
        if let (refusal, Some(write)) = (self.check(), &mut self.write) {
            write.outcome.get_or_insert(refusal);
        }
    }

    pub fn session_ended(&mut self) {
        self.is_in_step = false;
        self.write.iter_mut().for_each(|write| write.is_sent = false);
    }

    /// Takes note of the file that a new session's daemon has.
    pub fn welcome(&mut self, found: Vec<u8>) {
        // The last session may have ended between a write and its confirmation.
        let is_written = self.write.as_ref().is_some_and(|write| write.file == found);
        match &self.file {
            Some(file) if *file == found || is_written => {}
            Some(_) => self.leave_alone(Unopened::Changed),
            None => match self.cipher.open(&found) {
                Ok(data) => self.data = data,
                Err(cause) => self.leave_alone(cause),
            },
        }
        (self.file, self.is_in_step) = (Some(found), true);
    }

    pub fn is_idle(&self) -> bool {
        self.write.is_none()
    }

    /// Starts to write `data`. It must be idle.
    pub fn begin(&mut self, data: Vec<u8>, nonce: [u8; NONCE_LEN]) -> Outcome {
        self.check()?;
        if data.len() > MAX_STORED {
            return Err(format!("cannot store {} bytes: the limit is {MAX_STORED}", data.len()));
        }
        let file = self.cipher.seal(&data, nonce);
        self.write = Some(Write { file, data, is_sent: false, outcome: None });
        Ok(())
    }

    /// The file that the daemon must be asked to write. It counts as sent.
    pub fn next_to_send(&mut self) -> Option<Vec<u8>> {
        let is_due = |write: &&mut Write| !write.is_sent && write.outcome.is_none();
        let write = self.write.as_mut().filter(is_due).filter(|_| self.is_in_step)?;
        write.is_sent = true;
        Some(write.file.clone())
    }

    /// Takes the daemon's answer to that.
    pub fn confirm(&mut self, outcome: Outcome) {
        let Some(write) = self.write.as_mut().filter(|write| write.is_sent) else { return };
        if write.outcome.get_or_insert(outcome).is_ok() {
            (self.file, self.data) = (Some(write.file.clone()), write.data.clone());
        }
    }

    pub fn has_ended(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.outcome.is_some())
    }

    /// The outcome of a write that has ended. It is then idle.
    pub fn end(&mut self) -> Option<Outcome> {
        self.write.take_if(|write| write.outcome.is_some())?.outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sealed::tests::{KEY, VERSION_1};

    fn opened(file: &[u8]) -> Storage {
        let mut storage = Storage::new("wifi", &KEY);
        storage.welcome(file.into());
        storage
    }

    #[test]
    fn plain_data_comes_whole_and_goes_back_encrypted() {
        let mut storage = opened(VERSION_1);
        assert!(storage.is_plain());
        storage.begin(storage.data().into(), [1; 12]).unwrap();
        let file = storage.next_to_send().unwrap();
        assert!(!file.windows(7).any(|part| part == b"network"));
        storage.confirm(Ok(()));
        assert_eq!((storage.end(), storage.is_plain()), (Some(Ok(())), false));
        assert_eq!(opened(&file).data(), b"a network");
    }

    #[test]
    fn what_cannot_be_opened_is_never_written_over() {
        let foreign = Cipher::new(&[8; 32]).seal(b"theirs", [1; 12]);
        let mut changed = opened(VERSION_1);
        changed.session_ended();
        changed.welcome(foreign.clone());
        let mut newer_inside = opened(VERSION_1);
        newer_inside.leave_alone(Unopened::Newer(9));
        for (mut storage, cause) in [
            (opened(b"LULLDATA\x03\0\0\0"), "format 3, from a newer release"),
            (opened(&foreign), "not under this VM's key"),
            (opened(&VERSION_1[..20]), "is damaged"),
            (changed, "has changed"),
            (newer_inside, "format 9"),
        ] {
            let refusal = storage.begin(b"mine".into(), [1; 12]).unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
            assert!(refusal.contains("move /var/lib/lull/wifi/data away"), "{refusal}");
            assert_eq!(storage.next_to_send(), None);
        }
    }

    #[test]
    fn success_means_that_the_disk_has_it_and_failure_that_the_data_is_as_before() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut storage, mut disk, mut held) = (opened(b""), Vec::new(), Vec::new());
        let mut successes = 0;
        for number in 0..=u8::MAX {
            storage.begin(vec![number], [number; 12]).unwrap();
            while !storage.has_ended() {
                let file = storage.next_to_send().unwrap();
                assert_eq!((storage.next_to_send(), storage.end()), (None, None));
                let is_written = random.bool();
                disk = if is_written { file } else { disk };
                if random.bool() {
                    storage.confirm(if is_written { Ok(()) } else { Err("full".into()) });
                }
                storage.session_ended();
                assert_eq!(storage.next_to_send(), None);
                storage.welcome(disk.clone());
            }
            if storage.end().unwrap().is_ok() {
                (held, successes) = (vec![number], successes + 1);
                assert_eq!(opened(&disk).data(), held);
            }
            assert_eq!(storage.data(), held);
        }
        assert!((64..192).contains(&successes));
    }
}
