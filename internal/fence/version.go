package fence

import (
	"bytes"
	"encoding/json"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
)

// versionOf reads the resource version of an object in any of the server's three encodings.
// An answer that cannot be read has none, and the client will report that.
func versionOf(body []byte) (_ uint64, known bool) {
	var object struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	if message, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00")); isProtobuf {
		var envelope runtime.Unknown
		var partial metav1.PartialObjectMetadata // every object has its metadata in the first field
		if envelope.Unmarshal(message) == nil && partial.Unmarshal(envelope.Raw) == nil {
			object.Metadata.ResourceVersion = partial.ResourceVersion
		}
	} else if json.Unmarshal(body, &object) != nil {
		var content map[string]any
		_ = direct.Unmarshal(body, &content)
		metadata, _ := content["metadata"].(map[string]any)
		object.Metadata.ResourceVersion, _ = metadata["resourceVersion"].(string)
	}
	version, err := strconv.ParseUint(object.Metadata.ResourceVersion, 10, 64)
	return version, err == nil
}
