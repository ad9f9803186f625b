package main

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
)

func TestWordsDecodeToTheirComments(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	words, count := regexp.MustCompile(`WORD \$(\S+)(?: // )?(.*)`), 0
	for name, text := range files {
		for _, match := range words.FindAllStringSubmatch(string(text), -1) {
			count++
			word, err := strconv.ParseUint(match[1], 0, 32)
			if err != nil {
				t.Fatal(err)
			}
			decoded, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(word)))
			if got := arm64asm.GNUSyntax(decoded); err != nil || got != match[2] {
				t.Fatalf("%s: %s decodes to %q (%v)", name, match[0], got, err)
			}
		}
	}
	if count == 0 {
		t.Error("found no words")
	}
}
