name: paddle-gcn
display_name: paddle-gcn
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: paddle-gcn.paint
      title: Paint labels and see the map
      python_name: paddle_gcn.painting.viewer.widget:PaintWidget
  widgets:
    - command: paddle-gcn.paint
      display_name: Paint
