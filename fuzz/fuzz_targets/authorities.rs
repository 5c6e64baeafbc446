//! The file of `--ca`, bundles, Java's keystores, and the variables that name them.
#![no_main]

use proxytrace_core::trust::TrustSettings;
use proxytrace_sources::trust::{keystore_certificates, parse_authorities, pem_certificates};

/// The seeds' certificates are valid in 2040.
const NOW: i64 = 2_208_988_800_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for authority in parse_authorities(bytes, NOW).unwrap_or_default() {
        assert_eq!(pem_certificates(authority.pem().as_bytes()), [authority.der], "it would be installed changed");
    }
    for found in [pem_certificates(bytes), keystore_certificates(bytes, None).unwrap_or_default()] {
        assert!(found.iter().map(Vec::len).sum::<usize>() <= bytes.len());
    }
    let block = [b"JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword=planted ", bytes].concat();
    let is_in_input = String::from_utf8_lossy(bytes).replace(['"', '\''], "").contains("planted");
    assert!(is_in_input || TrustSettings::from_block(&block).iter().all(|(_, value)| !value.contains("planted")));
});
