//! The value that an edit gives a setting, and how each kind of file writes it.

mod lines;
mod value;

pub use lines::new_lines;
pub use value::NewValue;
