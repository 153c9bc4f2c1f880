# Fails the build if upstream reorders its columns.
- op: test
  path: /spec/versions/0/additionalPrinterColumns/1/name
  value: Ready
- op: add
  path: /spec/versions/0/additionalPrinterColumns/2
  value:
    name: Reason
    type: string
    description: Why it is not ready
    jsonPath: .status.conditions[?(@.type=="Ready")].reason
- op: add
  path: /spec/versions/0/additionalPrinterColumns/-
  value:
    name: Message
    type: string
    description: What is wrong, and what happens next
    jsonPath: .status.conditions[?(@.type=="Ready")].message
    priority: 1
