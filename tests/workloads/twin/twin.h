// The interface of two nearly identical binaries, `red` and `tan`, with which tests detect symbols
// from the wrong file. Both are built as programs and as libraries, and they differ only in the
// name of one function: red_work or tan_work.
#pragma once

extern "C" {
// Lies right before that function, and is never called.
void twin_neighbour();
// Has that function make the page faults.
void twin_entry(long pages);
}
