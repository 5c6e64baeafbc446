//! Proxy URLs and lists: their masking, their repair, and each dialect's reading.
#![no_main]

use proxytrace_core::{
    dialect::Dialect,
    proxy::{Variable, Variables, list},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, rest) = text.split_once('\0').unwrap_or((text, "a.svc"));
    let variables = Variables::from_pairs([("https_proxy", first), ("no_proxy", first), ("http_proxy", "p:1")]);
    for variable in variables.iter() {
        assert_eq!(Variable::new(variable.name(), variable.value()).unwrap().value(), variable.value());
    }
    assert!(
        list::intended(first).iter().all(|entry| !entry.contains(|c: char| c.is_whitespace() || "$`'\";|".contains(c)))
    );
    let _ = (list::problem(first), Variables::from_block(text.as_bytes()));
    if let Ok(url) = rest.parse() {
        Dialect::all().for_each(|dialect| _ = dialect.explain(&variables, &url));
    }
});
