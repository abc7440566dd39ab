SECTIONS { . = BASE; .text : { KEEP(*(.start)) *(.text*) *(.rodata*) } }
