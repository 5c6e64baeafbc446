//! A stranger's trace, through diagnosis to every format and to the anonymizer.
#![no_main]

use proxytrace_core::text::is_active;
use proxytrace_judge::{
    report::{Filter, Format, Report, listing},
    trace::{anonymize::Anonymizer, load},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(recordings) = load(bytes, |model, event| _ = listing::line(model, event, &Filter::default())) else {
        return;
    };
    let report = Report::new(recordings);
    for format in [Format::Json, Format::Markdown] {
        assert!(!report.render(format).contains(|c| c != '\n' && is_active(c)));
    }
    let _ = (report.render(Format::Text), Anonymizer::default().each(bytes, |_| Ok(())));
});
