package server

import (
	"encoding/json"
	"time"

	"github.com/capo-candor/candor/api"
)

// deletionRecord is what a deletion has stored of its progress. Its deadlines count from these times.
type deletionRecord struct {
	// Volumes go with the server. It is stored just before Nova is asked, since afterwards nothing tells which those were.
	Volumes []string `json:"volumes,omitempty"`
	// ServerAsked is when Nova first accepted the deletion, and ServerAskedLast when it last did.
	ServerAsked     time.Time `json:"serverAsked,omitzero"`
	ServerAskedLast time.Time `json:"serverAskedLast,omitzero"`
}

func (p *pass) deletionRecord() (record deletionRecord) {
	_ = json.Unmarshal([]byte(p.server.Annotations[api.DeletionAnnotation]), &record) // Without a record, fewer volumes are deleted.
	return record
}
