//! Calls and manages Lull's TEEs from Linux, through the `lull.ko` module.
//!
//! ```no_run
//! let mut echo = lull_client::Lull::new().open("echo")?;
//! assert_eq!(echo.call(b"hi")?, b"hi");
//! # Ok::<(), lull_client::Error>(())
//! ```

mod channel;
mod device;
mod error;
mod info;
mod log;
mod optee;
mod pal;
mod storage;
mod system;
mod tee;
mod transport;
pub mod uapi;
mod view;

pub use channel::{Channel, Window};
pub use error::{Error, Result};
pub use info::{Exits, Info, kind_name, state_name};
pub use log::Log;
pub use lull_abi::{ExitCause, Kind, MAX_MESSAGE, State};
pub use lull_text::Escaped;
pub use optee::{Claim, Optee};
pub use pal::{Pal, PalOwner};
pub use storage::is_in_ram;
pub use system::Lull;
pub use tee::Tee;
