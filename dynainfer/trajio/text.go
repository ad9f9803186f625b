package trajio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dynainfer-go/dynainfer/dynainfer"
)

const readBuffer = 1 << 16

var errNotText = errors.New(`it is not UTF-8 text; give its encoding, such as --encoding windows-1252, or unpack it or save it as "CSV UTF-8" or .xlsx`)

// decoderFor passes UTF-8 through, so that a wrong byte is reported and not replaced.
func decoderFor(name string) (transform.Transformer, error) {
	if name == "" {
		return transform.Nop, nil
	}
	e, err := htmlindex.Get(strings.Replace(strings.ToLower(name), "latin-", "latin", 1))
	switch {
	case err != nil:
		return nil, &dynainfer.SettingError{Name: "encoding", Reason: fmt.Sprintf("%q is not an encoding such as windows-1252, latin1, macintosh, shift_jis, gbk or utf-16le", name)}
	case e == unicode.UTF8:
		return transform.Nop, nil
	}
	return e.NewDecoder(), nil
}

// decoded returns a file as UTF-8 whose lines end in \n.
func (o *Options) decoded(file io.Reader) io.Reader {
	decoder, _ := decoderFor(o.Encoding) // Validate has checked it
	return &lineFeeds{r: transform.NewReader(bufio.NewReaderSize(file, readBuffer), unicode.BOMOverride(decoder))}
}

// lineFeeds turns \r\n and \r into \n.
type lineFeeds struct {
	r           io.Reader
	afterReturn bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if !l.afterReturn && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := 0
	for rest := p[:n]; len(rest) > 0; {
		if l.afterReturn && rest[0] == '\n' {
			rest = rest[1:]
		}
		var line []byte
		line, rest, l.afterReturn = bytes.Cut(rest, []byte("\r"))
		if kept += copy(p[kept:], line); l.afterReturn {
			p[kept] = '\n'
			kept++
		}
	}
	return kept, err
}

// readUpTo appends to text until it is full or the reader ends.
func readUpTo(text []byte, r io.Reader) (_ []byte, ended bool, err error) {
	n, err := io.ReadFull(r, text[len(text):cap(text)])
	if ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); ended {
		err = nil
	}
	return text[:len(text)+n], ended, err
}

// readAll returns start and the rest of r, which together have about size bytes.
func readAll(start string, r io.Reader, size int64) (string, error) {
	text := bytes.NewBuffer(append(make([]byte, 0, max(int(size), len(start))+bytes.MinRead), start...))
	_, err := text.ReadFrom(r)
	return frozen(text.Bytes()), err
}

// frozen returns bytes that nothing will change as a string, without a copy.
func frozen(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func isValidText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }
