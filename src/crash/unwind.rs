//! Walks a dumped stack by the ELF file's call frame information, for Cortex-M and RISC-V.
//!
//! A frame is sure if that information led to it from a stack pointer that is known to be right. Any other is a guess.

use std::collections::BTreeMap;

use addr2line::gimli::{self, CfaRule, EndianSlice, LittleEndian, RegisterRule, UnwindSection};
use object::{Architecture, Object, ObjectSection};

use super::code::{Call, Code};
use super::dump::{Dump, EXCEPTION_RETURN};
use super::report::{Address, MOST_ADDRESSES};

/// What a Cortex-M pushes at an exception: R0 to R3, R12, LR, PC and xPSR, and perhaps the FPU's registers.
const STACKED_LINK: u64 = 20;
const STACKED_COUNTER: u64 = 24;
const STACKED_STATUS: u64 = 28;
const STACKED_BYTES: u64 = 32;
const STACKED_FPU_BYTES: u64 = 72;

/// Registers go by their numbers in DWARF.
struct Processor {
    counter: &'static str,
    stack_pointer: u16,
    link: u16,
    /// Those on which the place of a frame may depend.
    names: &'static [(u16, &'static str)],
}

const ARM: Processor = Processor {
    counter: "r15 pc",
    stack_pointer: 13,
    link: 14,
    names: &[(7, "r7"), (11, "r11 fp"), (13, "sp r13"), (14, "r14 lr")],
};
const RISCV: Processor = Processor {
    counter: "mepc epc sepc pc",
    stack_pointer: 2,
    link: 1,
    names: &[(1, "ra x1"), (2, "sp x2"), (5, "t0 x5"), (8, "s0 fp x8")],
};

type Registers = BTreeMap<u16, u64>;

/// How to get from one instruction to its function's caller.
struct Rules {
    /// The caller's stack pointer is this register plus this offset.
    base: (u16, i64),
    /// The registers that are on the stack, by their offsets from that.
    saved: Vec<(u16, i64)>,
}

struct Unwinder<'a> {
    file: &'a object::File<'a>,
    code: &'a Code<'a>,
    dump: &'a Dump,
    processor: &'a Processor,
}

/// One try, from one value of the stack pointer.
struct Walk {
    frames: Vec<Address>,
    /// An instruction of the function whose caller comes next.
    at: u64,
    registers: Registers,
    /// The frames from here on are guesses for good.
    guessed_from: Option<usize>,
    /// And those from here on until one proves the stack pointer, by holding a call of just its callee.
    unproven_from: Option<usize>,
}

/// The innermost first. None for another processor, or a report without its program counter.
pub fn frames(file: &object::File, code: &Code, dump: &Dump) -> Option<Vec<Address>> {
    let processor = match file.architecture() {
        Architecture::Arm if file.is_little_endian() => &ARM,
        Architecture::Riscv32 | Architecture::Riscv64 => &RISCV,
        _ => return None,
    };
    let (unwinder, counter) = (Unwinder { file, code, dump, processor }, dump.register(processor.counter)?);
    let mut registers: Registers =
        processor.names.iter().filter_map(|&(number, names)| Some((number, dump.register(names)?))).collect();
    let (pointers, is_certain) = unwinder.stack_pointers(counter, &mut registers);
    let walks = pointers.into_iter().rev().map(|pointer| {
        let mut registers = registers.clone();
        registers.insert(processor.stack_pointer, pointer);
        unwinder.walk(counter, registers, is_certain)
    });
    walks.max_by_key(|frames| (frames.iter().filter(|frame| !matches!(frame, Address::Guess(_))).count(), frames.len()))
}

fn rules_in<'a>(
    section: impl UnwindSection<EndianSlice<'a, LittleEndian>>,
    bases: &gimli::BaseAddresses,
    address: u64,
) -> Option<Rules> {
    let mut entries = section.entries(bases);
    while let Some(entry) = entries.next().ok()? {
        let gimli::CieOrFde::Fde(partial) = entry else { continue };
        let Ok(function) = partial.parse(UnwindSection::cie_from_offset) else { continue };
        // The linker leaves the functions that it has dropped at address 0, where they cover real code.
        if function.initial_address() == 0 || !function.contains(address) {
            continue;
        }
        let mut context = gimli::UnwindContext::new();
        let row = function.unwind_info_for_address(&section, bases, &mut context, address).ok()?;
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let saved = row.registers().filter_map(|(register, rule)| match rule {
            RegisterRule::Offset(offset) => Some((register.0, *offset)),
            _ => None,
        });
        return Some(Rules { base: (register.0, offset), saved: saved.collect() });
    }
    None
}

impl Walk {
    fn begin_guessing(&mut self) {
        self.guessed_from.get_or_insert(self.frames.len());
    }

    fn finish(mut self) -> Vec<Address> {
        let guessed_from = self.guessed_from.into_iter().chain(self.unproven_from).min();
        for frame in self.frames.iter_mut().skip(guessed_from.unwrap_or(usize::MAX)) {
            *frame = Address::Guess(frame.following());
        }
        self.frames
    }
}

impl Unwinder<'_> {
    fn word_bytes(&self) -> u8 {
        if self.file.is_64() { 8 } else { 4 }
    }

    fn rules_at(&self, address: u64) -> Option<Rules> {
        let in_debug_frame = || {
            let bytes = self.file.section_by_name(".debug_frame")?.uncompressed_data().ok()?;
            let mut section = gimli::DebugFrame::new(&bytes, LittleEndian);
            section.set_address_size(self.word_bytes());
            rules_in(section, &gimli::BaseAddresses::default(), address)
        };
        in_debug_frame().or_else(|| {
            let found = self.file.section_by_name(".eh_frame")?;
            let mut section = gimli::EhFrame::new(found.data().ok()?, LittleEndian);
            section.set_address_size(self.word_bytes());
            rules_in(section, &gimli::BaseAddresses::default().set_eh_frame(found.address()), address)
        })
    }

    /// What the stack pointer may have been at the fault, the likeliest first, and whether that is certain. A Cortex-M's
    /// handler may print that, or its own, or the address of what the processor has pushed.
    fn stack_pointers(&self, counter: u64, registers: &mut Registers) -> (Vec<u64>, bool) {
        let printed = registers.get(&self.processor.stack_pointer).copied();
        let link = registers.get(&self.processor.link).copied();
        let is_pushed_at = |&at: &u64| {
            self.code.is_arm()
                && self.dump.word(at.wrapping_add(STACKED_COUNTER)) == Some(counter)
                && self
                    .dump
                    .word(at.wrapping_add(STACKED_LINK))
                    .is_some_and(|word| link.is_none_or(|link| link == word))
        };
        let pushed = self.dump.memory.keys().copied().find(is_pushed_at);
        let is_dumped = |pointer: &u64| self.dump.word(*pointer).is_some();
        match (printed.filter(|pointer| is_dumped(pointer) && Some(*pointer) > pushed), pushed) {
            (Some(pointer), _) => (vec![pointer], true),
            (None, Some(at)) => {
                registers.extend(self.dump.word(at.wrapping_add(STACKED_LINK)).map(|link| (ARM.link, link)));
                match self.dump.register("exc_return") {
                    Some(kind) => (vec![self.above_exception(at, has_fpu_registers(kind))], true),
                    None => (vec![self.above_exception(at, false), self.above_exception(at, true)], false),
                }
            }
            (None, None) => (vec![self.dump.memory.keys().next().copied().or(printed).unwrap_or_default()], false),
        }
    }

    fn above_exception(&self, at: u64, has_fpu_registers: bool) -> u64 {
        let is_padded = self.dump.word(at.wrapping_add(STACKED_STATUS)).is_some_and(|status| status & 1 << 9 != 0);
        at.wrapping_add(STACKED_BYTES + STACKED_FPU_BYTES * u64::from(has_fpu_registers) + 4 * u64::from(is_padded))
    }

    fn walk(&self, counter: u64, registers: Registers, is_certain: bool) -> Vec<Address> {
        let (frames, at) = (vec![Address::Exact(counter)], self.code.without_mode(counter));
        let mut walk = Walk { frames, at, registers, guessed_from: None, unproven_from: None };
        let mut is_in_doubt = !is_certain;
        while walk.frames.len() < MOST_ADDRESSES && self.step(&mut walk, &mut is_in_doubt).is_some() {}
        walk.finish()
    }

    /// Adds the next caller. None at the end of the stack, or of its dump.
    fn step(&self, walk: &mut Walk, is_in_doubt: &mut bool) -> Option<()> {
        let Processor { stack_pointer, link, .. } = self.processor;
        // Only a function that was stopped, and not one that has made a call, still has its own there.
        let in_register = walk.registers.remove(link);
        let pointer = *walk.registers.get(stack_pointer)?;
        let Some(rules) = self.rules_at(walk.at) else {
            // Code in ROM or in assembly, or a jump through a wild pointer.
            return self.guess_link(walk, in_register).or_else(|| self.search(walk, pointer));
        };
        // Unoptimised code keeps a copy of the stack pointer in a register that few handlers print.
        let base = walk.registers.get(&rules.base.0).copied();
        *is_in_doubt |= base.is_none();
        let above = base.unwrap_or(pointer).wrapping_add_signed(rules.base.1);
        walk.registers.insert(*stack_pointer, above);
        for &(register, offset) in &rules.saved {
            walk.registers.remove(&register);
            walk.registers.extend(self.dump.word(above.wrapping_add_signed(offset)).map(|value| (register, value)));
        }
        if rules.saved.iter().all(|(register, _)| register != link) {
            return self.take_link(walk, in_register.or_else(|| self.handlers_link(walk))?);
        }
        let Some(address) = walk.registers.remove(link) else { return self.guess_link(walk, in_register) };
        if *is_in_doubt {
            walk.unproven_from.get_or_insert(walk.frames.len());
        }
        if self.is_exception_return(address) {
            return self.leave_exception(walk, address);
        }
        if self.code.call_before(address).is_none() {
            // A task begins with no return address, or with that of a function which catches its return.
            let is_bottom = address == 0 || self.code.begins_function(self.code.without_mode(address));
            return if is_bottom { None } else { self.search(walk, pointer) };
        }
        if self.add_caller(walk, address) {
            (walk.unproven_from, *is_in_doubt) = (None, false);
        }
        Some(())
    }

    /// The dump files a link register that ends an exception under another name.
    fn handlers_link(&self, walk: &Walk) -> Option<u64> {
        if walk.frames.len() == 1 && self.dump.register("r14").is_none() {
            self.dump.register("exc_return")
        } else {
            None
        }
    }

    fn is_exception_return(&self, address: u64) -> bool {
        self.code.is_arm() && address >= EXCEPTION_RETURN
    }

    /// For a function that has not saved its return address, and so should still have it in the link register.
    fn take_link(&self, walk: &mut Walk, address: u64) -> Option<()> {
        if self.is_exception_return(address) {
            return self.leave_exception(walk, address);
        }
        let after = self.code.without_mode(address);
        // One that never returns need not keep it.
        if !self.code.holds(after.wrapping_sub(1)) || self.is_within_callee(walk, address) {
            return None;
        }
        if self.code.call_before(address).is_none() {
            if self.code.begins_function(after) {
                return None;
            }
            walk.begin_guessing();
        }
        self.add_caller(walk, address);
        Some(())
    }

    fn is_within_callee(&self, walk: &Walk, address: u64) -> bool {
        let call = self.code.without_mode(address).wrapping_sub(1);
        let function = self.code.function_at(walk.at).filter(|function| function.contains(&call));
        function.is_some_and(|function| self.code.call_before(address) != Some(Call::To(function.start)))
    }

    /// Whether the call before this address may be the one that has led to the walk's function.
    fn may_be_caller(&self, walk: &Walk, address: u64) -> bool {
        match self.code.call_before(address) {
            Some(Call::To(called)) if self.code.function_at(walk.at).is_some() => {
                self.code.way_between(called, walk.at).is_some()
            }
            Some(Call::To(called)) => self.code.function_at(called).is_none(),
            Some(Call::ThroughPointer) => !self.is_within_callee(walk, address),
            None => false,
        }
    }

    /// The link register may as well be left over from a call that has returned.
    fn guess_link(&self, walk: &mut Walk, address: Option<u64>) -> Option<()> {
        let address = address.filter(|&address| self.may_be_caller(walk, address))?;
        walk.begin_guessing();
        self.add_caller(walk, address);
        Some(())
    }

    /// Takes the nearest word that may be the return address. Compilers save that at the top of a frame.
    fn search(&self, walk: &mut Walk, from: u64) -> Option<()> {
        let (&at, &address) = self.dump.memory.range(from..).find(|(_, word)| self.may_be_caller(walk, **word))?;
        walk.registers = Registers::from([(self.processor.stack_pointer, at.wrapping_add(self.word_bytes().into()))]);
        walk.begin_guessing();
        self.add_caller(walk, address);
        Some(())
    }

    /// Returns whether it is seen to have called the frame before it.
    fn add_caller(&self, walk: &mut Walk, address: u64) -> bool {
        let way = match self.code.call_before(address) {
            Some(Call::To(called)) => self.code.way_between(called, walk.at),
            _ => None,
        };
        walk.frames.extend(way.iter().flatten().map(|&jump| Address::Exact(jump)));
        walk.frames.push(Address::Return(address));
        walk.at = self.code.without_mode(address).wrapping_sub(1);
        way.is_some()
    }

    /// Goes on with the code that a Cortex-M's handler has interrupted.
    fn leave_exception(&self, walk: &mut Walk, kind: u64) -> Option<()> {
        let is_on_process_stack = kind & 4 != 0;
        let at = if is_on_process_stack { self.dump.register("psp")? } else { walk.registers[&ARM.stack_pointer] };
        let counter = self.dump.word(at.wrapping_add(STACKED_COUNTER)).filter(|&counter| self.code.holds(counter))?;
        walk.registers.insert(ARM.link, self.dump.word(at.wrapping_add(STACKED_LINK))?);
        walk.registers.insert(ARM.stack_pointer, self.above_exception(at, has_fpu_registers(kind)));
        walk.frames.push(Address::Exact(counter));
        walk.at = counter;
        Some(())
    }
}

fn has_fpu_registers(exception_return: u64) -> bool {
    exception_return & 0x10 == 0
}
