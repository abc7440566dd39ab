//! Which permission bits a copied file gets, on a board and on this computer alike.

pub const USUAL_UMASK: u32 = 0o022;
/// Of a source that has no such bits, as text, memory and files on Windows don't.
pub const PLAIN_FILE: u32 = 0o666;
pub const PLAIN_FOLDER: u32 = 0o777;

/// As with `scp`, its owner can always write it, and the umask applies.
pub fn of_new_file(source: u32, umask: u32) -> u32 {
    source & 0o777 & !umask | 0o600
}

pub fn of_new_folder(source: u32, umask: u32) -> u32 {
    of_new_file(source, umask) | 0o700
}

/// It keeps its mode, but is closed to the group, or to others, if they may not read the source.
pub fn of_replaced_file(old: u32, source: u32) -> u32 {
    let closed = [0o070, 0o007].into_iter().filter(|class| source & class & 0o444 == 0);
    old & !closed.sum::<u32>()
}

pub fn is_private(source: u32) -> bool {
    source & 0o044 != 0o044
}

pub fn narrowing_warning(name: &str, old: u32, new: u32) -> String {
    format!(
        "{name} had the mode {old:o}, and now has {new:o}, so that it is as private as its source. `mode` chooses another."
    )
}

/// From the first word of `ls -l`, such as `-rwsr-x---`.
pub fn from_listing(word: &str) -> Option<u32> {
    let mut mode = 0;
    for (index, letter) in word.get(1..10)?.bytes().enumerate() {
        let (bit, special) = (0o400 >> index, 0o4000 >> (index / 3));
        mode |= match (index % 3, letter) {
            (_, b'-') => 0,
            (0, b'r') | (1, b'w') | (2, b'x') => bit,
            (2, b's' | b't') => bit | special,
            (2, b'S' | b'T') => special,
            _ => return None,
        };
    }
    Some(mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_read_with_its_special_bits() {
        let modes = ["-rw-r-----", "-rwsr-xr-x.", "drwxrwxrwt", "-rw-r-S---+", "ls:", "-wr-r--r--"].map(from_listing);
        assert_eq!(modes, [Some(0o640), Some(0o4755), Some(0o1777), Some(0o2640), None, None]);
    }

    #[test]
    fn a_replaced_file_is_only_ever_narrowed_and_only_for_privacy() {
        for (old, source, new) in
            [(0o755, 0o644, 0o755), (0o600, 0o755, 0o600), (0o644, 0o600, 0o600), (0o4755, 0o640, 0o4750)]
        {
            assert_eq!(of_replaced_file(old, source), new);
        }
    }
}
