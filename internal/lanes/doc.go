// Package lanes evaluates one formula on [Width] independent problems at once,
// each in a lane of the processor's vectors.
//
// A [Graph] holds the formula and its symbolic derivatives. [Compile] turns it
// into a flat list of instructions, which one generated kernel interprets on the
// registers of a [Machine]. Instructions run roughly in the order in which their
// values were made, so build a formula in an order that keeps few values alive.
//
// A lane's bits depend neither on its position nor on the other lanes. Tiers differ
// in rounding, and may take denormal numbers as zero. Sums are regrouped, the sign
// of a zero is not kept, and a product with the constant 0 is 0 even for a NaN.
//
// These are the largest errors against float64, on any tier:
//
//	Div, Sqrt  correctly rounded
//	Exp        8e-7 relative; zero below −86.5, and infinite above 88.7
//	Log        3e-7 relative in float32, and 6e-16 in float64
//	Sin, Cos   2e-7 absolute for |x| ≤ 1e5, and never beyond ±1
//	Tanh       2e-6 relative
//	Sigmoid    3e-6 relative; zero below 2⁻⁴⁰
//
// Each gives NaN for NaN. Of the last five rows, float64 has only Log.
package lanes
