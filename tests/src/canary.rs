//! Passwords of any characters, made so that any piece of one can be found again.

/// No output has two of these letters in a row, and they are not hexadecimal.
const LETTERS: [char; 4] = ['q', 'z', 'Q', 'Z'];
/// Nor has it these digits, which a parser may take for a port.
const NUMBER: &str = "46464";

/// Pieces that are easy to find, between characters that parsers trip over.
pub fn password(random: &mut fastrand::Rng) -> String {
    let mut password = String::new();
    for _ in 0..random.usize(1..=5) {
        if random.u8(..6) == 0 {
            password += NUMBER;
        } else {
            password.extend((0..4).map(|_| random.choice(LETTERS).unwrap()));
        }
        for _ in 0..random.usize(1..=2) {
            let usual = random.choice("@@..:/#&; ,=$'\"".chars().collect::<Vec<_>>());
            let any = random.choice("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ \té🔑".chars().collect::<Vec<_>>());
            password.extend(if random.bool() { usual } else { any });
        }
    }
    password + if random.bool() { "qzqz" } else { "" }
}

/// The first line of `output` that holds a piece of a password.
pub fn leak(output: &str) -> Option<&str> {
    output.lines().find(|line| {
        let has_letters = line.split(|c| !LETTERS.contains(&c)).any(|run| run.len() >= 3);
        has_letters || line.split(|c: char| !c.is_ascii_digit()).any(|digits| digits == NUMBER)
    })
}
