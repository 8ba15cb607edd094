apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: signatures.signer.example.com
spec:
  group: signer.example.com
  scope: Namespaced
  names: {kind: Signature, plural: signatures}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 243} # leaves room for the suffix "-signature"
            spec:
              type: object
              required: [configMap]
              properties:
                configMap: {type: string, minLength: 1, maxLength: 253}
