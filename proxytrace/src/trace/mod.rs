//! The trace file: events as JSON Lines. `docs/trace-format.md` describes it.

pub mod anonymize;
mod input;
mod loader;
mod reader;
mod stand_ins;
mod writer;

pub use input::open;
pub(crate) use loader::Loader;
pub use loader::load;
pub use reader::{Reader, Recording};
pub use writer::Writer;

/// The JSON Schema of one line.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(crate::event::Event).as_value())
}
