package resolve

// Nearest returns an annotation of the first object that has it. It is given the annotations of each.
func Nearest(annotation string, sources ...map[string]string) (value string, isSet bool) {
	for _, annotations := range sources {
		if value, isSet = annotations[annotation]; isSet {
			break
		}
	}
	return value, isSet
}
