//! A stranger's trace, through diagnosis to every format and to the anonymizer.
#![no_main]

use proxytrace_core::text::is_terminal_control;
use proxytrace_judge::{
    judge,
    report::{Filter, Format, Layout, listing},
    trace::{Loader, anonymize::Anonymizer},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(recordings) =
        Loader::default().load(bytes, |model, event| _ = listing::line(model, event, &Filter::default(), None))
    else {
        return;
    };
    let report = judge::recordings(recordings);
    let render = |format| {
        let mut bytes = Vec::new();
        report.write(&mut bytes, format, Layout::default()).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    for format in [Format::Json, Format::Markdown] {
        assert!(!render(format).contains(|c| c != '\n' && is_terminal_control(c)));
    }
    let _ = (render(Format::Text), Anonymizer::default().each(bytes, |_| Ok(())));
});
