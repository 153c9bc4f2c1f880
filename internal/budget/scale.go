package budget

// What decoding takes. Bytes alone would not tell: "{}," is three, and becomes a struct of several hundred.
const (
	// perByte covers the copies that are made on the way.
	perByte   = 4
	perField  = 64
	perObject = 256
	perEntry  = 512
)

// scale weighs JSON as it arrives. Whether it is valid is for the decoder to say.
type scale struct {
	inString, escaped bool
	// entryBegun is set after a bracket or comma, until a colon shows that what follows is a field and no entry of a list.
	entryBegun bool
}

func (s *scale) add(text []byte) int64 {
	weight := int64(len(text)) * perByte
	for _, b := range text {
		switch {
		case s.escaped:
			s.escaped = false
		case b == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = b == '\\'
		case b == '{':
			weight += perObject + perEntry
			s.entryBegun = true
		case b == '[' || b == ',':
			weight += perEntry
			s.entryBegun = true
		case b == ':' && s.entryBegun:
			weight += perField - perEntry
			s.entryBegun = false
		}
	}
	return weight
}
