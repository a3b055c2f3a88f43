package main

import (
	"fmt"
	"math"
	"strings"
)

// These sizes are the same on every target, so that all add in one order.
const (
	quadBytes  = 16
	lineBytes  = 64
	panelBytes = 256 // from one feature of a panel to the next
)

// isa describes an instruction set.
type isa struct {
	name, arch       string
	vectorBytes      int
	vectorRegisters  int
	generalRegisters []string
	hasBFloat16      bool
	newMachine       func(f *function) machine
}

// precision describes a floating-point format.
type precision struct {
	suffix, goType string
	bytes          int
	mantissaBits   int
	exponentBias   int
	largest        float64
}

var (
	single = precision{"F32", "float32", 4, 23, 127, math.MaxFloat32}
	double = precision{"F64", "float64", 8, 52, 1023, math.MaxFloat64}
)

// choose returns the value that suits the precision.
func choose[V any](p precision, ifSingle, ifDouble V) V {
	if p == single {
		return ifSingle
	}
	return ifDouble
}

func (p precision) bits(v float64) uint64 {
	return choose(p, uint64(math.Float32bits(float32(v))), math.Float64bits(v))
}

func (p precision) quadLanes() int { return quadBytes / p.bytes }

// target is what a routine is compiled for.
type target struct {
	isa
	precision
}

func (t target) symbol(r routine) string { return r.name + t.name + t.suffix }

func (t target) declaration(r routine) string {
	signature := strings.NewReplacer("*T", "*"+t.goType, " T", " "+t.goType).Replace(r.signature)
	declaration := fmt.Sprintf("func %s(%s)", t.symbol(r), signature)
	if r.result != "" {
		declaration += fmt.Sprintf(" (%s int)", r.result)
	}
	return declaration
}

type (
	// vector is the number of a vector register.
	vector int

	// An operand is a register, an argument or a constant.
	operand interface{ fmt.Stringer }

	register  string
	immediate int
	// goConstant is a number that the compiler writes to go_asm.h.
	goConstant string
	// frameAddress is so many bytes below the end of a routine's frame.
	frameAddress int
	// argument is a parameter's slot on the stack, which a kernel may overwrite,
	// or a field of a structure.
	argument string

	// address is base+offset or base+index: NEON cannot add all three.
	address struct {
		base, index register
		offset      int
	}
)

func (r register) String() string     { return string(r) }
func (i immediate) String() string    { return fmt.Sprintf("$%d", int(i)) }
func (c goConstant) String() string   { return "$" + string(c) }
func (a frameAddress) String() string { return fmt.Sprintf("$frame-%d(SP)", int(a)) }
func (a argument) String() string     { return string(a) }

func (a address) String() string {
	if a.offset == 0 {
		return fmt.Sprintf("(%s)", a.base)
	}
	return fmt.Sprintf("%d(%s)", a.offset, a.base)
}

func (r register) at(offset int) address       { return address{base: r, offset: offset} }
func (r register) plus(index register) address { return address{base: r, index: index} }

// condition compares two signed integers.
type condition string

const (
	less    condition = "LT"
	equal   condition = "EQ"
	unequal condition = "NE"
	atLeast condition = "GE"
	greater condition = "GT"
)

// operation is a lane-wise function of two vectors, rounded as IEEE 754 says.
type operation int

const (
	opAdd operation = iota
	opSub
	opMul
	opDiv
	opSqrt // of a alone
	// opMin and opMax return NaN if a is NaN. The result is undefined if only b
	// is, and so is the sign if they compare zeros.
	opMin
	opMax
	opAnd
	opOr
	opAddBits // as integers
	// opEvens gives a's even lanes and then b's, within each quad; opOdds the others.
	opEvens
	opOdds
)

// machine emits the instructions of one function.
type machine interface {
	enter()
	leave()

	set(dst register, src operand)
	// loadIndex loads 32 bits, as a number without a sign.
	loadIndex(dst register, from address)
	save(dst argument, src register)
	add(dst register, src operand)
	subtract(dst register, src operand)
	multiply(dst register, src operand)
	keepBits(dst register, mask immediate)
	jump(to string)
	jumpIf(a register, c condition, b operand, to string)
	jumpIfAnyBit(a register, mask immediate, to string)
	// addUntilZero adds step to counter, and jumps unless that gives zero.
	addUntilZero(counter register, step operand, to string)
	// prefetch asks for a line in the cache of the given level. It never faults.
	prefetch(at address, level int)

	zero(dst vector)
	move(dst, src vector)
	// loadPart and storePart move the first bytes of a vector, a power of two from
	// four up. A load sets the rest to zero.
	loadPart(dst vector, from address, bytes int)
	storePart(to address, src vector, bytes int)
	loadConstant(dst vector, bits uint64, note string)
	// broadcast fills every lane with the value of an argument, or at an address.
	broadcast(dst vector, from operand)
	// loadQuads fills each quad of dst from an address of its own.
	loadQuads(dst vector, from []address)
	// loadScalar loads one value in the form that mulAddScalar takes.
	loadScalar(dst vector, from address)

	apply(op operation, dst, a, b vector)
	// convert turns a vector of doubles into the first half of one of singles, or back.
	convert(dst, a vector, to precision)
	// shift moves each lane's bits to the left, or to the right if bits is negative.
	shift(dst, a vector, bits int)
	// mulAdd sets dst to c+a·b, or c−a·b if negated, rounding once. dst may be c,
	// and may be a or b only if overwritesFactors says so.
	mulAdd(dst, a, b, c vector, negated bool)
	overwritesFactors() bool
	mulAddScalar(sum, a, scalar vector)
	mulAddLoaded(sum vector, a address, scalar vector)
	// selectLess sets dst, which is none of the others, to yes where a < b, else to no.
	selectLess(dst, a, b, yes, no vector)
	// replaceUnlessLess sets each of dst to its source, in the lanes where a < b is false.
	replaceUnlessLess(a, b vector, dst, sources []vector)
	// findNaN sets dst to zero, unless src has a NaN. Its other lanes are +0.
	findNaN(dst register, src vector)
	// addPairs sets a to the sums of its adjacent lanes and then b's, within each quad.
	addPairs(a, b vector)
	// addQuads adds the quads of each source to its one in memory, first to last.
	// It may overwrite the sources.
	addQuads(to []address, sources []vector)
}

// permutingMachine is a machine whose vector is a line, and can serve as a table.
type permutingMachine interface {
	// permute sets each lane of dst to the lane of table that the low bits of indexes name.
	permute(dst, table, indexes vector)
}

// pairedMachine is a machine with bfloat16 products.
type pairedMachine interface {
	// mulAddPairs adds both products of the two bfloat16 values in each lane.
	mulAddPairs(sum, a, b vector)
}
