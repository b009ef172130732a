# Example configs for knowledge graphs; see docs/triples.md. Unpack the data beside this file, and delete
# the datasets that you do not have.
datasets:
  umls: # tab-separated names, which get ids in order of first appearance
    kind: triples
    path: umls/train.txt
    valid_path: umls/valid.txt
    test_path: umls/test.txt

  wn18rr: # with dictionary files that fix the ids
    kind: triples
    path: wn18rr/train.txt
    valid_path: wn18rr/valid.txt
    test_path: wn18rr/test.txt
    entity_map: wn18rr/entities.dict
    relation_map: wn18rr/relations.dict

  fb15k-237: # OpenKE's layout: a line with the count, then triples of ids with the relation last
    kind: triples
    path: fb15k-237-openke/train2id.txt
    valid_path: fb15k-237-openke/valid2id.txt
    test_path: fb15k-237-openke/test2id.txt
    skip_rows: 1
    columns: [head, tail, relation]
    triples_as: ids
    entity_map: fb15k-237-openke/entity2id.txt
    relation_map: fb15k-237-openke/relation2id.txt
