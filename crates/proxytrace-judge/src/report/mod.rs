//! Findings as people and programs read them: text, JSON and Markdown.

mod batches;
mod block;
mod diagram;
pub mod diff;
mod filter;
mod format;
pub mod hosts;
pub mod inventory;
pub mod json;
mod layout;
pub mod ledger;
pub mod listing;
pub mod live;
mod markdown;
mod merge;
pub mod metrics;
mod node;
mod outcome;
mod plan;
pub mod repairs;
mod routes;
mod sarif;
mod steps;
pub mod table;
pub mod text;
mod whole;

use std::io::{self, Write};

pub use filter::Filter;
pub use format::Format;
pub use layout::Layout;
pub use layout::terminal_width;
pub use node::NodeReport;
pub use whole::Report;

impl Report {
    /// The whole report, for 80 columns. Text carries colour codes, for a stream that removes them where they do not belong.
    pub fn render(&self, format: Format) -> String {
        self.render_in(format, Layout::default())
    }

    /// Like [`Self::render`], but text wraps at the width of the terminal, if there is one.
    pub fn render_for_terminal(&self, format: Format) -> String {
        self.render_in(format, Layout::for_terminal(false))
    }

    fn render_in(&self, format: Format, layout: Layout) -> String {
        let mut bytes = Vec::new();
        // Memory takes every write.
        let _ = self.write(&mut bytes, format, layout);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Writes the report in this format, with its text set in this layout.
    pub fn write(&self, output: &mut dyn Write, format: Format, layout: Layout) -> io::Result<()> {
        match format {
            Format::Text => output.write_all(text::whole_in(self, layout).as_bytes()),
            Format::Json => json::write(output, self),
            Format::Sarif => sarif::write(output, self),
            Format::Markdown => output.write_all(markdown::document(self).as_bytes()),
            Format::Jsonl => {
                self.findings.iter().try_for_each(|finding| output.write_all(json::line(finding).as_bytes()))
            }
        }
    }
}
