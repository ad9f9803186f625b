package equation

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/dynainfer-go/dynainfer/dynainfer/internal/formula"
)

type document struct {
	Statements []statement `parser:"End* (@@ (End+ | (?= EOF)))*"`
}

type termList struct {
	Terms []sum `parser:"@@ (',' @@)*"`
}

type statement struct {
	Pos    lexer.Position
	Common []string `parser:"  (?= 'common' (Name | Quoted)) 'common' @(Name | Quoted) (',' @(Name | Quoted))*"`
	Above  *number  `parser:"| (@@ ('<' | '<='))?"`
	Name   string   `parser:"  @(Name | Quoted)"`
	Prime  bool     `parser:"  (@Prime"`
	ByTime bool     `parser:"  | '/' @'dt'"`
	Start  bool     `parser:"  | @('(' '0' ')'))?"`
	Is     *sum     `parser:"  ('=' @@"`
	Values []number `parser:"  | '~' @@ ((',' | 'to') @@)*"`
	Low    *number  `parser:"  | ('>' | '>=') @@"`
	High   *number  `parser:"  | ('<' | '<=') @@)"`
}

type number struct {
	Value float64 `parser:"@('-'? Number)"`
}

type sum struct {
	First product `parser:"@@"`
	Rest  []struct {
		Op   string  `parser:"@('+' | '-') End?"`
		Term product `parser:"@@"`
	} `parser:"@@*"`
}

type product struct {
	First power `parser:"@@"`
	Rest  []struct {
		Op     string `parser:"@('*' | '/') End?"`
		Factor power  `parser:"@@"`
	} `parser:"@@*"`
}

// power has its sign outside, so that -x^2 is negative.
type power struct {
	Pos      lexer.Position
	Negative bool     `parser:"(@'-' | '+')?"`
	Number   *float64 `parser:"( @Number"`
	Inner    *sum     `parser:"| '(' @@ ')'"`
	Name     string   `parser:"| @(Name | Quoted)"`
	Argument *sum     `parser:"  ('(' @@ ')')? )"`
	Exponent *power   `parser:"(('^' | '**') @@)?"`
}

func build[Grammar any]() *participle.Parser[Grammar] {
	tokens := lexer.MustSimple([]lexer.SimpleRule{
		{Name: "space", Pattern: `[ \t\r\p{Zs}\x{feff}]+|#[^\n]*`},
		{Name: "End", Pattern: `[;\n]`},
		{Name: "Number", Pattern: `(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`},
		{Name: "Name", Pattern: formula.NamePattern},
		{Name: "Quoted", Pattern: `"(\\.|[^"\\\n])+"`},
		{Name: "Prime", Pattern: `['’′]`},
		{Name: "Sign", Pattern: `\*\*|<=|>=|[-+*/^()=~<>,]`},
	})
	return participle.MustBuild[Grammar](participle.Lexer(tokens), participle.Unquote("Quoted"), participle.UseLookahead(0))
}

var documents, termLists = sync.OnceValue(build[document]), sync.OnceValue(build[termList])
