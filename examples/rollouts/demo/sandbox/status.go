package sandbox

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/nsinformer/nsinformer/informers"
)

// Namespaces reads the status page of the controller at a base URL.
func Namespaces(ctx context.Context, url string) (map[string]informers.NamespaceStatus, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/namespaces?format=json", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var status informers.Status
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return nil, err
	}
	namespaces := map[string]informers.NamespaceStatus{}
	for _, namespace := range status.Namespaces {
		namespaces[namespace.Namespace] = namespace
	}
	return namespaces, nil
}
