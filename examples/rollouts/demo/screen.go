package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// A screen prints lines, and on a terminal keeps a live table below them.
type screen struct {
	out      io.Writer
	terminal bool
	start    time.Time
	table    string
	// drawn is the number of lines that the table takes up above the cursor.
	drawn int
}

func newScreen(out io.Writer) *screen {
	file, ok := out.(*os.File)
	return &screen{out: out, terminal: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb", start: time.Now()}
}

func (s *screen) heading(text string) {
	if s.terminal {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	s.draw("\n" + text + "\n")
}

func (s *screen) say(format string, args ...any) {
	s.draw(fmt.Sprintf("%5.1fs  %s\n", time.Since(s.start).Seconds(), fmt.Sprintf(format, args...)))
}

func (s *screen) show(table string) {
	if table != s.table {
		s.table = table
		s.draw("")
	}
}

// finish leaves the last table in the output.
func (s *screen) finish() {
	if !s.terminal {
		fmt.Fprint(s.out, "\n", s.table)
	}
}

func (s *screen) draw(lines string) {
	if s.terminal {
		if s.drawn > 0 {
			lines = fmt.Sprintf("\r\x1b[%dA\x1b[J", s.drawn) + lines
		}
		// The table is drawn with wrapping off, so its height is known at any width.
		lines += "\x1b[?7l\n" + s.table + "\x1b[?7h"
		s.drawn = 1 + strings.Count(s.table, "\n")
	}
	fmt.Fprint(s.out, lines)
}
