//! Crontabs, with and without a column for the user.
#![no_main]

use proxytrace_fuzz::{OneFile, check_settings, has_password, plant, planted_url};
use proxytrace_sources::settings::cron;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if has_password(text.as_bytes()) {
        return;
    }
    let text = plant(text, &format!("https_proxy={}\n* * * * * root curl", planted_url()));
    for path in ["/etc/cron.d/jobs", "/var/spool/cron/crontabs/root"] {
        let all = cron::read_all(&OneFile { path, text: &text });
        let is_noticed = all.iter().any(|job| !job.assignments.is_empty() || !job.problems.is_empty());
        assert!(is_noticed, "the planted job was skipped in silence");
        check_settings(all);
    }
});
