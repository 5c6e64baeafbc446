//! Whether a file that cannot be read must be named.

#[derive(Clone, Copy, PartialEq)]
pub enum Rights {
    /// Every file should be readable, so each one that is not could hide something.
    Full,
    /// Without root many files cannot be read. The user is told that once, and nothing is written.
    #[cfg(feature = "node")]
    Limited,
}
