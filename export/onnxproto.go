package export

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	onnxOpset     = 13
	onnxIRVersion = 7 // the oldest that has this opset
	onnxInput     = "input"
	onnxOutput    = "output"
)

// Field numbers from onnx.proto, each named for its message and field.
const (
	modelIRVersion, modelProducer, modelGraph, modelOpset, modelMetadata = 1, 2, 7, 8, 14
	graphNode, graphName, graphInitializer, graphInput, graphOutput      = 1, 2, 5, 11, 12
	nodeInput, nodeOutput, nodeOperator, nodeAttribute                   = 1, 2, 4, 5
	tensorDims, tensorElement, tensorName, tensorRawData                 = 1, 2, 8, 9
	attributeName, attributeInt, attributeType                           = 1, 3, 20

	opsetVersion                       = 2
	entryKey, entryValue               = 1, 2
	valueName, valueType               = 1, 2
	typeTensor, typeElement, typeShape = 1, 1, 2
	shapeDim, dimValue, dimParameter   = 1, 1, 2
)

// onnxElement is a TensorProto.DataType.
type onnxElement int

const (
	onnxFloat  onnxElement = 1
	onnxDouble onnxElement = 11
)

// message is an encoded protocol buffer. Its methods append a field.
type message []byte

func (m message) int(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) text(field protowire.Number, v string) message { return m.bytes(field, []byte(v)) }

func intAttribute(name string, v int) message {
	const typeInt = 2
	return message{}.text(attributeName, name).int(attributeInt, v).int(attributeType, typeInt)
}

// onnxGraph is a graph under construction. Its values are known by their names.
type onnxGraph struct {
	fields  message
	element onnxElement // of the values that are being added
	names   int
}

func (g *onnxGraph) newName() string {
	g.names++
	return "v" + strconv.Itoa(g.names)
}

func (g *onnxGraph) node(operator string, inputs []string, output string, attributes ...message) string {
	var node message
	for _, input := range inputs {
		node = node.text(nodeInput, input)
	}
	node = node.text(nodeOutput, output).text(nodeOperator, operator)
	for _, attribute := range attributes {
		node = node.bytes(nodeAttribute, attribute)
	}
	g.fields = g.fields.bytes(graphNode, node)
	return output
}

func (g *onnxGraph) op(operator string, inputs ...string) string {
	return g.node(operator, inputs, g.newName())
}

func (g *onnxGraph) constant(values []float64, shape ...int) string {
	var raw []byte
	for _, v := range values {
		if g.element == onnxFloat {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(v)))
		} else {
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
		}
	}
	var tensor message
	for _, n := range shape {
		tensor = tensor.int(tensorDims, n)
	}
	name := g.newName()
	tensor = tensor.int(tensorElement, int(g.element)).text(tensorName, name).bytes(tensorRawData, raw)
	g.fields = g.fields.bytes(graphInitializer, tensor)
	return name
}

func (g *onnxGraph) scalar(v float64) string { return g.constant([]float64{v}) }

func (g *onnxGraph) vector(values []float64) string { return g.constant(values, len(values)) }

// rows describes a matrix with any number of rows.
func (g *onnxGraph) rows(name string, columns int) message {
	shape := message{}.
		bytes(shapeDim, message{}.text(dimParameter, "batch")).
		bytes(shapeDim, message{}.int(dimValue, columns))
	tensor := message{}.int(typeElement, int(g.element)).bytes(typeShape, shape)
	return message{}.text(valueName, name).bytes(valueType, message{}.bytes(typeTensor, tensor))
}

// model returns the whole file.
func (g *onnxGraph) model(s *source) message {
	graph := g.fields.text(graphName, "rprop").
		bytes(graphInput, g.rows(onnxInput, s.inputs)).
		bytes(graphOutput, g.rows(onnxOutput, s.outputs))
	return message{}.int(modelIRVersion, onnxIRVersion).text(modelProducer, "rprop").
		bytes(modelGraph, graph).
		bytes(modelOpset, message{}.int(opsetVersion, onnxOpset)).
		metadata("task", s.Task.String()).
		names("input_names", s.opts.Inputs).
		names("output_names", s.opts.Outputs).
		names("classes", s.opts.Classes)
}

func (m message) metadata(key, value string) message {
	return m.bytes(modelMetadata, message{}.text(entryKey, key).text(entryValue, value))
}

func (m message) names(key string, names []string) message {
	if len(names) == 0 {
		return m
	}
	list, _ := json.Marshal(names) // cannot fail for strings
	return m.metadata(key, string(list))
}
