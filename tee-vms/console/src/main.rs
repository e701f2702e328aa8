//! The trusted console: asks the user for any TEE or PAL. docs/guides/console.md describes it.

#![no_std]
#![no_main]

extern crate alloc;

mod desk;
mod display;
mod keyboard;
mod virtio;

use alloc::string::{String, ToString};
use core::time::Duration;
use desk::Desk;
use lull_abi::VmId;
use lull_console::{Deferred, Dialog, Kind, Prompt, Tray, phrase};
use lull_console_protocol::{Asker, NAME, Refusal, Request as Question, Statement, Status, Ticket};
use lull_sdk::{Error, Reply, Request, log, vault};
use zeroize::Zeroizing;

const ENROLMENT: &str = "Choose a phrase that only you know.

Every trusted prompt will show it at the top. Linux cannot read it, so a screen without it is an \
imitation: type no secret there, and approve nothing.

Never type the phrase anywhere else.";

lull_sdk::tee!({
    let mut console = Console::start();
    move |request, reply| console.answer(request, reply)
});

struct Console {
    desk: Result<Desk, Error>,
    phrase: Option<Zeroizing<String>>,
    last_prompt: [Duration; 2],
    tray: Tray,
}

impl Console {
    fn start() -> Self {
        let desk = Desk::start().inspect_err(|error| log::error!("{error}"));
        Self { desk, phrase: None, last_prompt: Default::default(), tray: Tray::default() }
    }

    fn answer(&mut self, request: &Request, reply: &mut Reply) -> Result<(), Error> {
        let question = Question::decode(request.bytes())?;
        match (question, identify(request)?) {
            (Question::Confirm { text, seconds, nonce }, asker) => {
                self.ask(Kind::Confirm, asker, text, seconds)?;
                let Some(nonce) = nonce else { return Ok(()) };
                let statement = Statement { asker: &asker.to_string(), text }.write();
                reply.write(&vault::token(nonce, Some(statement.as_bytes()))?)
            }
            (Question::Secret { text, seconds, is_new }, asker) if asker != Asker::Linux => {
                reply.write(self.ask(secret_kind(is_new), asker, text, seconds)?.as_bytes())
            }
            (Question::Enrol { seconds }, Asker::Linux) => {
                let chosen = self.ask(Kind::Phrase, Asker::Tee(NAME), ENROLMENT, seconds)?;
                let sealed = vault::seal(phrase::LABEL, &*phrase::to_record(&chosen))?;
                reply.write(&phrase::wrap(&sealed))
            }
            (Question::Load { file }, Asker::Linux) => {
                let record = vault::unseal(phrase::LABEL, phrase::unwrap(file)?);
                let blame = |error: Error| {
                    error.refusal().map_or(error, |_| Refusal::UnusablePhrase.into())
                };
                self.phrase = Some(phrase::from_record(&Zeroizing::new(record.map_err(blame)?))?);
                Ok(())
            }
            (Question::Status, _) => {
                let [shown_at, ended_at] = self.last_prompt;
                reply.write(
                    &Status { has_phrase: self.phrase.is_some(), shown_at, ended_at }.encode(),
                )
            }
            (Question::Deferred { ticket, prompt }, Asker::Tee(name)) => {
                let wanted =
                    Deferred { asker: name.into(), ticket: *ticket, prompt: prompt.into() };
                reply.write(self.tray.collect(wanted).ok_or(Refusal::Pending)?.as_bytes())
            }
            (Question::Show { ticket }, Asker::Linux) => self.show(ticket),
            _ => Err(Refusal::NotForCaller.into()),
        }
    }

    fn show(&mut self, ticket: &Ticket) -> Result<(), Error> {
        let Some(left) = self.tray.take_unanswered(ticket) else { return Ok(()) };
        let (kind, text, seconds) = match Question::decode(&left.prompt)? {
            Question::Confirm { text, seconds, .. } => (Kind::Confirm, text, seconds),
            Question::Secret { text, seconds, is_new } => (secret_kind(is_new), text, seconds),
            _ => return Err(Refusal::Malformed.into()),
        };
        let answer = self.ask(kind, Asker::Tee(&left.asker), text, seconds)?;
        self.tray.keep_answer(left, answer);
        Ok(())
    }

    fn ask(
        &mut self,
        kind: Kind,
        asker: Asker,
        text: &str,
        seconds: u16,
    ) -> Result<Zeroizing<String>, Error> {
        let (phrase, limit) = (self.phrase.as_deref(), Duration::from_secs(seconds.into()));
        let prompt = Prompt { kind, asker, text, phrase: phrase.map(String::as_str), limit };
        self.desk.as_mut().map_err(|error| error.clone())?.borrow(|desk| {
            let dialog = Dialog::show(&prompt, desk)?;
            let (shown_at, answer) = (dialog.shown_at(), dialog.answer());
            self.last_prompt = [shown_at, lull_sdk::uptime()];
            Ok(answer?)
        })
    }
}

fn secret_kind(is_new: bool) -> Kind {
    if is_new { Kind::NewSecret } else { Kind::Secret }
}

fn identify(request: &Request) -> Result<Asker<'static>, Error> {
    let caller = request.caller_id();
    Ok(if caller == VmId::LINUX {
        Asker::Linux
    } else if lull_sdk::boot_info().pal_slots.contains(caller) {
        // No other PAL can start in that slot until this request has been answered.
        Asker::Pal(vault::pal_in(caller)?)
    } else {
        Asker::Tee(request.caller())
    })
}
