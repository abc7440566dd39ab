"""Writes a C program from a seed: a chain of calls of every kind, which ends in a fault or a failed assert."""

from random import Random

# NEXT is the function that is called, and SELF the one that calls it.
CALLS = [
    "sink = NEXT(n + 1);\n    return sink;",
    "sink++;\n    return NEXT(n + 2);",
    "int (*volatile pointer)(int) = NEXT;\n    sink = pointer(n);\n    return n;",
    "volatile char buffer[SIZE];\n    buffer[n % SIZE] = 1;\n    sink = NEXT(n);\n    return buffer[0];",
    "sink = helper(n);\n    sink += NEXT(n);\n    return helper(sink);",
    "static int depth;\n    if (depth++ < 2)\n        sink = SELF(n);\n    else\n        sink = NEXT(n);\n    return n;",
    "int a = sink, b = sink, c = sink, d = sink;\n    sink = NEXT(n);\n    return a * sink + b * sink + c * sink + d;",
]
GROWING_FRAME = "volatile char *more = __builtin_alloca(8 + sink % 8);\n    sink = NEXT(n);\n    return more[0];"
INTERRUPT = "in_interrupt((void (*)(int))NEXT);\n    return sink;"
ENDINGS = [
    "return *(volatile int *)0xF0000000 + n;",
    "sink = helper(n);\n    *(volatile int *)0xF0000000 = n;\n    return helper(n);",
    "assert(n < 0);\n    return n;",
    "sink = helper(n);\n    assert(sink < 0);\n    return helper(n);",
]
START = """#if __arm__
#include <assert.h>
void in_interrupt(void (*)(int));
#else
__attribute__((noreturn)) void __assert_func(const char *);
#define assert(condition) ((condition) ? (void)0 : __assert_func(#condition))
#endif
volatile int sink;
__attribute__((noipa)) int leaf(int n) { return n & 7; }
__attribute__((noipa)) int helper(int n) { return leaf(n) + 1; }
"""
KINDS = ["__attribute__((noipa))", "__attribute__((noinline)) static", "static inline"]


def program(random: Random, extras: list[str]) -> str:
    """`extras` are more kinds of call, of which each may come once."""
    bodies = [random.choice(CALLS) for _ in range(random.randint(2, 6))]
    for extra in extras:
        if random.random() < 0.3:
            bodies.insert(random.randrange(len(bodies)), extra)
    text = START
    for number, body in enumerate([random.choice(ENDINGS), *bodies]):
        body = body.replace("NEXT", f"f{number - 1}").replace("SELF", f"f{number}")
        body = body.replace("SIZE", str(random.randint(3, 90)))
        text += f"{random.choice(KINDS)} int f{number}(int n) {{\n    {body}\n}}\n"
    return text + f"void app_main(void) {{\n    sink = f{len(bodies)}(sink + 1);\n    sink++;\n}}\n"
