//! `proxytrace audit`.

use anyhow::Result;

use super::{output::ReportFile, shell};
use crate::{collect::Collector, event::Options, judging::Judging, node::pod, report::Report, trace::Recording};

pub fn run(args: &Judging) -> Result<u8> {
    pod::sees_the_node()?;
    let file = ReportFile::open(args.output.as_deref(), &[])?;
    let dropped = shell::is_under_sudo().then(shell::dropped).flatten();
    let options =
        Options { audit_only: true, command: None, shell: shell::own(), dropped, overrides: args.overrides() };
    let mut collector = Collector::new(options, None, false)?;
    collector.snapshot(None);
    let is_root = rustix::process::geteuid().is_root();
    let notices = (!is_root).then(|| "without root, the daemons' own variables cannot be read: use sudo".to_owned());
    let recording = Recording { model: collector.take_events().collect(), notices: notices.into_iter().collect() };
    super::report::deliver(&Report::new(vec![recording]), args, file)
}
