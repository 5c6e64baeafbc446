//! Where systems and programs keep the authorities that they trust.

/// The variables that choose a program's trust store. Only these exact spellings count.
pub const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
];
