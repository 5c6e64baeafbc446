//! Findings as people and programs read them: text, JSON and Markdown. Nothing here judges.

mod block;
mod diagram;
mod filter;
mod format;
pub mod hosts;
pub mod inventory;
pub mod json;
pub(crate) mod layout;
pub mod ledger;
pub mod listing;
pub mod live;
mod markdown;
mod merge;
pub mod metrics;
mod node;
mod plan;
mod routes;
mod sarif;
pub(crate) mod steps;
mod summary;
pub mod table;
pub mod text;
mod whole;

use std::io::{self, Write};

pub use filter::Filter;
pub use format::Format;
pub use layout::{Layout, usable_width};
pub use node::NodeReport;
pub use whole::Report;

impl Report {
    /// Writes the report in this format, with its text set in this layout.
    /// Text carries colour codes, for a stream that removes them where they do not belong.
    pub fn write(&self, output: &mut dyn Write, format: Format, layout: Layout) -> io::Result<()> {
        match format {
            Format::Text => output.write_all(text::whole(self, layout).as_bytes()),
            Format::Json => json::write(output, self),
            Format::Sarif => sarif::write(output, self),
            Format::Markdown => output.write_all(markdown::document(self).as_bytes()),
            Format::Jsonl => {
                self.findings().iter().try_for_each(|finding| output.write_all(json::line(finding).as_bytes()))
            }
        }
    }
}
