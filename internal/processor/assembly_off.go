//go:build purego || noasm

package processor

const assembly = false
