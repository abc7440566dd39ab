//! The firmware's machine code: its functions, and the calls and jumps between them, for Thumb and RISC-V.

use std::ops::Range;

use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

const LONGEST_TAIL_CHAIN: usize = 4;
/// Bounds the search in a file whose functions all jump to each other.
const MOST_CHAINS_TRIED: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    To(u64),
    ThroughPointer,
}

/// An instruction that goes elsewhere for certain.
enum Branch {
    Call(Call),
    Jump(u64),
}

pub struct Code<'a> {
    pub architecture: Architecture,
    /// Each with its address.
    sections: Vec<(u64, &'a [u8])>,
    functions: Vec<(Range<u64>, &'a str)>,
}

/// Puts an offset together from an instruction's fields: each has its lowest bit, its width and its place in the offset.
/// The last one is the sign.
fn offset_in(instruction: u32, fields: &[(u32, u32, u32)]) -> i64 {
    let value: u32 = fields.iter().map(|&(from, width, to)| (instruction >> from & ((1 << width) - 1)) << to).sum();
    let unused = fields.last().map_or(0, |&(_, width, to)| 32 - width - to);
    i64::from((value << unused).cast_signed() >> unused)
}

impl<'a> Code<'a> {
    pub fn of(file: &'a object::File<'a>) -> Self {
        let sections = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let sections = sections.map(|section| (section.address(), section.data().unwrap_or_default())).collect();
        let mut code = Self { architecture: file.architecture(), sections, functions: Vec::new() };
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let start = code.without_mode(symbol.address());
            code.functions.extend(symbol.name().map(|name| (start..start.saturating_add(symbol.size()), name)));
        }
        code
    }

    pub fn is_arm(&self) -> bool {
        self.architecture == Architecture::Arm
    }

    /// On ARM the lowest bit says that the code is Thumb.
    pub fn without_mode(&self, address: u64) -> u64 {
        if self.is_arm() { address & !1 } else { address }
    }

    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let mut tails =
            self.sections.iter().filter_map(|(start, bytes)| bytes.get(address.checked_sub(*start)? as usize..));
        tails.find(|tail| !tail.is_empty())
    }

    pub fn holds(&self, address: u64) -> bool {
        self.bytes_from(address).is_some()
    }

    /// A function may have several.
    pub fn names_at(&self, address: u64) -> Vec<&'a str> {
        self.functions.iter().filter(|(range, _)| range.contains(&address)).map(|(_, name)| *name).collect()
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.functions.iter().find(|(range, _)| range.contains(&address)).map(|(range, _)| range.clone())
    }

    pub fn begins_function(&self, address: u64) -> bool {
        self.function_at(address).is_some_and(|function| function.start == address)
    }

    fn half(&self, address: u64) -> Option<u32> {
        Some(u16::from_le_bytes(*self.bytes_from(address)?.first_chunk()?).into())
    }

    fn word(&self, address: u64) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes_from(address)?.first_chunk()?))
    }

    fn length_at(&self, address: u64) -> u64 {
        let first = self.half(address).unwrap_or_default();
        let is_long = if self.is_arm() { first >= 0xE800 } else { first & 3 == 3 };
        if is_long { 4 } else { 2 }
    }

    fn branch_at(&self, address: u64) -> Option<Branch> {
        if self.is_arm() { self.thumb_branch_at(address) } else { self.riscv_branch_at(address) }
    }

    fn thumb_branch_at(&self, address: u64) -> Option<Branch> {
        let (first, target) = (self.half(address)?, |offset| address.wrapping_add_signed(offset + 4));
        // `blx Rm`
        if first & 0xFF87 == 0x4780 {
            return Some(Branch::Call(Call::ThroughPointer));
        }
        // The short `b`
        if first & 0xF800 == 0xE000 {
            return Some(Branch::Jump(target(offset_in(first, &[(0, 11, 1)]))));
        }
        let whole = first << 16 | self.half(address.wrapping_add(2))?;
        // Two bits of a positive offset are stored inverted.
        let plain = if whole & 1 << 26 == 0 { whole ^ 0x2800 } else { whole };
        let target = target(offset_in(plain, &[(0, 11, 1), (16, 10, 12), (11, 1, 22), (13, 1, 23), (26, 1, 24)]));
        match whole & 0xF800_D000 {
            0xF000_D000 => Some(Branch::Call(Call::To(target))),
            0xF000_9000 => Some(Branch::Jump(target)),
            _ => None,
        }
    }

    fn riscv_branch_at(&self, address: u64) -> Option<Branch> {
        if self.length_at(address) == 2 {
            let short = self.half(address)?;
            let fields = [(3, 3, 1), (11, 1, 4), (2, 1, 5), (7, 1, 6), (6, 1, 7), (9, 2, 8), (8, 1, 10), (12, 1, 11)];
            let target = address.wrapping_add_signed(offset_in(short, &fields));
            // `c.j`, `c.jal` and `c.jalr`
            return match short & 0xE003 {
                0xA001 => Some(Branch::Jump(target)),
                0x2001 if self.architecture == Architecture::Riscv32 => Some(Branch::Call(Call::To(target))),
                _ if short & 0xF07F == 0x9002 && short != 0x9002 => Some(Branch::Call(Call::ThroughPointer)),
                _ => None,
            };
        }
        let whole = self.word(address)?;
        let target = match whole & 0x7F {
            // `jal`
            0x6F => Some(
                address.wrapping_add_signed(offset_in(whole, &[(21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)])),
            ),
            // `jalr`, whose target is known if an `auipc` has just set its register
            0x67 => {
                let before = address.wrapping_sub(4);
                let upper = self.word(before).filter(|upper| upper & 0xFFF == 0x17 | (whole >> 15 & 31) << 7);
                let offset = |upper| offset_in(upper, &[(12, 20, 12)]) + offset_in(whole, &[(20, 12, 0)]);
                upper.map(|upper| before.wrapping_add_signed(offset(upper)))
            }
            _ => return None,
        };
        match whole >> 7 & 31 {
            0 => target.map(Branch::Jump),
            1 => Some(Branch::Call(target.map_or(Call::ThroughPointer, Call::To))),
            _ => None,
        }
    }

    /// The call that would return to this address. Without one it is no return address.
    pub fn call_before(&self, address: u64) -> Option<Call> {
        if address & 1 != u64::from(self.is_arm()) {
            return None;
        }
        [4, 2].into_iter().find_map(|length| {
            let start = self.without_mode(address).checked_sub(length).filter(|&at| self.length_at(at) == length)?;
            if let Branch::Call(call) = self.branch_at(start)? { Some(call) } else { None }
        })
    }

    /// The jumps by which this function leaves for another, each with its address and its target.
    fn tail_calls_of(&self, start: u64) -> Vec<(u64, u64)> {
        let Some(function) = self.function_at(start) else { return Vec::new() };
        let instructions = std::iter::successors(Some(start), |&at| at.checked_add(self.length_at(at)));
        let tail_call = |at| match self.branch_at(at)? {
            Branch::Jump(target) if !function.contains(&target) && self.begins_function(target) => Some((at, target)),
            _ => None,
        };
        instructions.take_while(|&at| at < function.end && self.holds(at)).filter_map(tail_call).collect()
    }

    /// How a call of `called` came to be in the function at `address`: the tail calls that every way has, the last
    /// one first. They leave no trace on the stack. None if no way is known.
    pub fn way_between(&self, called: u64, address: u64) -> Option<Vec<u64>> {
        let goal = self.function_at(address)?.start;
        let (mut open, mut ways) = (vec![(called, Vec::new())], Vec::new());
        for _ in 0..MOST_CHAINS_TRIED {
            let Some((function, way)) = open.pop() else { break };
            if function == goal {
                ways.push(way);
            } else if way.len() < LONGEST_TAIL_CHAIN {
                let calls = self.tail_calls_of(function).into_iter();
                open.extend(calls.map(|(at, target)| (target, [&[at], &way[..]].concat())));
            }
        }
        let mut common = ways.pop()?;
        common.retain(|jump| open.is_empty() && ways.iter().all(|way| way.contains(jump)));
        Some(common)
    }
}
