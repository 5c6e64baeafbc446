//! What makes a PEM bundle unfit to be copied or extended.

use proxytrace_judge::repair::TrustObstacle;
use proxytrace_sources::trust::{Certificate, pem_certificates};

/// Whether a certificate starts in it that cannot be read. OpenSSL then refuses the whole file.
pub fn is_damaged(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let starts = text.lines().filter(|line| line.contains("-----BEGIN CERTIFICATE") && !line.starts_with('#'));
    starts.count() > pem_certificates(bytes).len()
}

/// Fails if OpenSSL would take a certificate of the file at `path` for one of the `needed`, once they share a bundle.
pub fn check_names(needed: &[&Certificate], path: &str, present: &[Vec<u8>]) -> Result<(), TrustObstacle> {
    let now = crate::clock::now();
    // OpenSSL prefers an authority that has not expired.
    let others = present.iter().filter_map(|der| Certificate::parse(der).ok()).filter(|other| now <= other.not_after);
    for other in others {
        if needed.iter().any(|own| now <= own.not_after && own.is_mistaken_for(&other)) {
            return Err(TrustObstacle::SameName { subject: other.subject, path: path.to_owned() });
        }
    }
    Ok(())
}
