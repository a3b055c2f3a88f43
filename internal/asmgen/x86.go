package main

import (
	"cmp"
	"fmt"
)

// x86Registers leaves out SP and the frame pointer. The caller restores R14.
var x86Registers = []string{"AX", "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

var (
	// avx512 needs the F, DQ and VL subsets, and BF16 for paired products alone.
	avx512 = isa{
		name: "AVX512", arch: "amd64", vectorBytes: 64, vectorRegisters: 32,
		generalRegisters: x86Registers, hasBFloat16: true, newMachine: newX86,
	}
	// avx2 needs FMA too.
	avx2 = isa{
		name: "AVX2", arch: "amd64", vectorBytes: 32, vectorRegisters: 16,
		generalRegisters: x86Registers, newMachine: newX86,
	}
)

// x86 is the back end for AVX-512 and AVX2.
type x86 struct {
	f                       *function
	evex                    bool
	packed, scalar, integer string // mnemonic suffixes
}

func newX86(f *function) machine {
	return &x86{
		f: f, evex: f.vectorBytes == 64,
		packed:  choose(f.precision, "PS", "PD"),
		scalar:  choose(f.precision, "SS", "SD"),
		integer: choose(f.precision, "D", "Q"),
	}
}

func (m *x86) v(r vector) string { return x86Name(r, m.f.vectorBytes) }

// x86Name names the smallest part of r that holds so many bytes.
func x86Name(r vector, bytes int) string {
	return fmt.Sprintf("%c%d", "XYZ"[bytes/32], r)
}

func (m *x86) memory(a address) string {
	if a.index != "" {
		return fmt.Sprintf("(%s)(%s*1)", a.base, a.index)
	}
	return a.String()
}

func (m *x86) enter() {}

// leave clears the upper lanes, which would slow the SSE code that Go emits.
func (m *x86) leave() {
	m.f.emit("VZEROUPPER")
	m.f.emit("RET")
}

func (m *x86) set(dst register, src operand)         { m.f.emit("MOVQ %s, %s", src, dst) }
func (m *x86) loadIndex(dst register, from address)  { m.f.emit("MOVL %s, %s", from, dst) }
func (m *x86) save(dst argument, src register)       { m.f.emit("MOVQ %s, %s", src, dst) }
func (m *x86) add(dst register, src operand)         { m.f.emit("ADDQ %s, %s", src, dst) }
func (m *x86) subtract(dst register, src operand)    { m.f.emit("SUBQ %s, %s", src, dst) }
func (m *x86) multiply(dst register, src operand)    { m.f.emit("IMULQ %s, %s", src, dst) }
func (m *x86) keepBits(dst register, mask immediate) { m.f.emit("ANDQ %s, %s", mask, dst) }
func (m *x86) jump(to string)                        { m.f.emit("JMP %s", to) }

func (m *x86) jumpIf(a register, c condition, b operand, to string) {
	m.f.emit("CMPQ %s, %s", a, b)
	m.f.emit("J%s %s", c, to)
}

func (m *x86) jumpIfAnyBit(a register, mask immediate, to string) {
	m.f.emit("TESTQ %s, %s", mask, a)
	m.f.emit("JNE %s", to)
}

func (m *x86) addUntilZero(counter register, step operand, to string) {
	m.add(counter, step)
	m.f.emit("JNE %s", to)
}

func (m *x86) prefetch(at address, level int) { m.f.emit("PREFETCHT%d %s", level-1, m.memory(at)) }

func (m *x86) zero(dst vector)      { m.f.emit("VXORPS X%d, X%[1]d, X%[1]d", dst) }
func (m *x86) move(dst, src vector) { m.f.emit("VMOVAPS %s, %s", m.v(src), m.v(dst)) }

// x86Move returns the instruction that moves the first bytes of a vector.
func x86Move(bytes int) string {
	return cmp.Or(map[int]string{4: "VMOVSS", 8: "VMOVSD"}[bytes], "VMOVUPS")
}

func (m *x86) loadPart(dst vector, from address, bytes int) {
	m.f.emit("%s %s, %s", x86Move(bytes), m.memory(from), x86Name(dst, bytes))
}

func (m *x86) storePart(to address, src vector, bytes int) {
	m.f.emit("%s %s, %s", x86Move(bytes), x86Name(src, bytes), m.memory(to))
}

func (m *x86) loadConstant(dst vector, bits uint64, note string) {
	m.f.emit("VBROADCAST%s constants<>+%d(SB), %s // %s", m.scalar, m.f.constantOffset(bits), m.v(dst), note)
}

func (m *x86) broadcast(dst vector, from operand) {
	m.f.emit("VBROADCAST%s %s, %s", m.scalar, from, m.v(dst))
}

func (m *x86) loadScalar(dst vector, from address) {
	m.f.emit("VBROADCAST%s %s, %s", m.scalar, m.memory(from), m.v(dst))
}

func (m *x86) quadSuffix() string {
	if m.evex {
		return "F32X4"
	}
	return "F128"
}

func (m *x86) loadQuads(dst vector, from []address) {
	m.loadPart(dst, from[0], quadBytes)
	for i, a := range from[1:] {
		m.f.emit("VINSERT%s $%d, %s, %s, %[4]s", m.quadSuffix(), i+1, m.memory(a), m.v(dst))
	}
}

func (m *x86) apply(op operation, dst, a, b vector) {
	var mnemonic string
	switch op {
	case opSqrt:
		m.f.emit("VSQRT%s %s, %s", m.packed, m.v(a), m.v(dst))
		return
	case opAddBits:
		mnemonic = "VPADD" + m.integer
	case opEvens:
		mnemonic = choose(m.f.precision, "VSHUFPS $0x88,", "VUNPCKLPD")
	case opOdds:
		mnemonic = choose(m.f.precision, "VSHUFPS $0xdd,", "VUNPCKHPD")
	default:
		mnemonic = map[operation]string{
			opAdd: "VADD", opSub: "VSUB", opMul: "VMUL", opDiv: "VDIV",
			opMin: "VMIN", opMax: "VMAX", opAnd: "VAND", opOr: "VOR",
		}[op] + m.packed
	}
	if op == opMin || op == opMax {
		a, b = b, a // with a NaN, the operand that Go writes first is returned
	}
	m.f.emit("%s %s, %s, %s", mnemonic, m.v(b), m.v(a), m.v(dst))
}

func (m *x86) convert(dst, a vector, to precision) {
	half := m.f.vectorBytes / 2
	switch {
	case to == double:
		m.f.emit("VCVTPS2PD %s, %s", x86Name(a, half), m.v(dst))
	case m.evex:
		m.f.emit("VCVTPD2PS %s, %s", m.v(a), x86Name(dst, half))
	default:
		m.f.emit("VCVTPD2PSY %s, %s", m.v(a), x86Name(dst, half))
	}
}

func (m *x86) shift(dst, a vector, bits int) {
	mnemonic := "VPSLL"
	if bits < 0 {
		mnemonic, bits = "VPSRL", -bits
	}
	m.f.emit("%s%s $%d, %s, %s", mnemonic, m.integer, bits, m.v(a), m.v(dst))
}

func (m *x86) overwritesFactors() bool { return true }

func (m *x86) mulAdd(dst, a, b, c vector, negated bool) {
	mnemonic := "VFMADD"
	if negated {
		mnemonic = "VFNMADD"
	}
	if dst == b {
		a, b = b, a
	}
	if dst == a {
		m.f.emit("%s213%s %s, %s, %s", mnemonic, m.packed, m.v(c), m.v(b), m.v(dst))
		return
	}
	if dst != c {
		m.move(dst, c)
	}
	m.f.emit("%s231%s %s, %s, %s", mnemonic, m.packed, m.v(b), m.v(a), m.v(dst))
}

func (m *x86) mulAddScalar(sum, a, scalar vector) { m.mulAdd(sum, a, scalar, sum, false) }

func (m *x86) mulAddLoaded(sum vector, a address, scalar vector) {
	m.f.emit("VFMADD231%s %s, %s, %s", m.packed, m.memory(a), m.v(scalar), m.v(sum))
}

func (m *x86) permute(dst, table, indexes vector) {
	m.f.emit("VPERM%s %s, %s, %s", m.packed, m.v(table), m.v(indexes), m.v(dst))
}

// mulAddPairs spells out the EVEX encoding, which Go's assembler lacks.
func (m *x86) mulAddPairs(sum, a, b vector) {
	inverted := func(r vector, bit int) uint32 { return ^uint32(r) >> bit & 1 }
	p0 := inverted(sum, 3)<<7 | inverted(b, 4)<<6 | inverted(b, 3)<<5 | inverted(sum, 4)<<4 | 0x02
	p1 := (^uint32(a)&15)<<3 | 0x06
	p2 := inverted(a, 4)<<3 | 0x40
	modRM := 0xc0 | uint32(sum)&7<<3 | uint32(b)&7
	m.f.emit("LONG $%#08x; WORD $%#04x // VDPBF16PS %s, %s, %s",
		p2<<24|p1<<16|p0<<8|0x62, modRM<<8|0x52, m.v(b), m.v(a), m.v(sum))
}

func (m *x86) selectLess(dst, a, b, yes, no vector) {
	const lessOrderedQuiet = "$0x11"
	mask, blend := m.v(dst), "VBLENDV%s %s, %s, %s, %s"
	if m.evex {
		mask, blend = "K1", "VBLENDM%[1]s %[3]s, %[4]s, %[2]s, %[5]s"
	}
	m.f.emit("VCMP%s %s, %s, %s, %s", m.packed, lessOrderedQuiet, m.v(b), m.v(a), mask)
	m.f.emit(blend, m.packed, mask, m.v(yes), m.v(no), m.v(dst))
}

func (m *x86) replaceUnlessLess(a, b vector, dst, sources []vector) {
	const notLessQuiet = "$0x15"
	if m.evex {
		m.f.emit("VCMP%s %s, %s, %s, K1", m.packed, notLessQuiet, m.v(b), m.v(a))
		for i, src := range sources {
			m.f.emit("VMOVA%s %s, K1, %s", m.packed, m.v(src), m.v(dst[i]))
		}
		return
	}
	mask := m.f.takeVector()
	m.f.emit("VCMP%s %s, %s, %s, %s", m.packed, notLessQuiet, m.v(b), m.v(a), m.v(mask))
	for i, src := range sources {
		m.f.emit("VBLENDV%s %s, %s, %s, %[4]s", m.packed, m.v(mask), m.v(src), m.v(dst[i]))
	}
	m.f.releaseVectors(mask)
}

func (m *x86) findNaN(dst register, src vector) {
	if m.evex {
		m.f.emit("VPTESTMD %s, %[1]s, K1", m.v(src))
		m.f.emit("KMOVW K1, %s", dst)
	} else { // the second byte of a NaN begins with a bit of its exponent
		m.f.emit("VPMOVMSKB %s, %s", m.v(src), dst)
	}
}

func (m *x86) addPairs(a, b vector) {
	odds := m.f.takeVector()
	m.apply(opOdds, odds, a, b)
	m.apply(opEvens, a, a, b)
	m.apply(opAdd, a, a, odds)
	m.f.releaseVectors(odds)
}

func (m *x86) addQuads(to []address, sources []vector) {
	if m.evex && len(sources) == 4 {
		m.addQuadSquare(to, sources)
		return
	}
	sum, quad := m.f.takeVector(), m.f.takeVector()
	for n, src := range sources {
		m.f.emit("VADD%s %s, X%d, X%d", m.packed, m.memory(to[n]), src, sum)
		for i := 1; i < m.f.vectorBytes/quadBytes; i++ {
			m.f.emit("VEXTRACT%s $%d, %s, X%d", m.quadSuffix(), i, m.v(src), quad)
			m.f.emit("VADD%s X%d, X%d, X%[3]d", m.packed, quad, sum)
		}
		m.storePart(to[n], sum, quadBytes)
	}
	m.f.releaseVectors(sum, quad)
}

// addQuadSquare transposes the quads of four vectors, so that each addition serves all four.
func (m *x86) addQuadSquare(to []address, square []vector) {
	unzip := func(dst, src []vector) {
		for i, v := range dst {
			m.f.emit("VSHUFF32X4 $%#x, %s, %s, %s", []int{0x88, 0xdd}[i/2], m.v(src[i%2*2+1]), m.v(src[i%2*2]), m.v(v))
		}
	}
	spare := m.f.takeVectors(4)
	unzip(spare, square)
	unzip(square, spare)
	sum := spare[0]
	m.loadQuads(sum, to)
	for _, quads := range square {
		m.apply(opAdd, sum, sum, quads)
	}
	m.storePart(to[0], sum, quadBytes)
	for i := 1; i < len(to); i++ {
		m.f.emit("VEXTRACTF32X4 $%d, %s, %s", i, m.v(sum), m.memory(to[i]))
	}
	m.f.releaseVectors(spare...)
}
