//! The first bytes of a connection: HTTP, SOCKS, TLS and DNS.
#![no_main]

use proxytrace_core::{
    event::Protocol,
    target::Target,
    wire::{dns, http, socks, tls},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let targets = [http::request(bytes).and_then(|(request, _)| request.target), socks::target(bytes)];
    // A trace has to read back what was written.
    for target in targets.into_iter().flatten() {
        assert_eq!(Target::from_authority(&target.to_string()), Some(target));
    }
    let _ = (http::reply(bytes, Protocol::Connect, true), http::reply(bytes, Protocol::Http, false));
    let _ = (socks::reply(bytes), socks::handshake_failure(bytes), tls::server_name(bytes));
    let _ = (tls::cipher(bytes), tls::issuer(bytes));
    let _ = (dns::question(bytes), dns::answer(bytes));
});
