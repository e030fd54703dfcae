"""OWL-ViT (Minderer et al., ECCV 2022), which finds objects that are named by text."""
